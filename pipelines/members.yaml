# yaml-language-server: $schema=../docs/pipeline.schema.json
# New members, from CSV files on an SFTP server. Join_Date holds only a day of the month.
schedule: rate(15 minutes)
overlap: skip
variables: {month: 3, year: 1970}
sources:
  members:
    sftp:
      host: ${env:MEMBERS_HOST}
      port: ${env:MEMBERS_PORT}
      host_key: ${env:MEMBERS_HOST_KEY}
      user: ${env:MEMBERS_USER}
      password: ${secret:members-password}
      path: members*.csv
    read: {skip: 2, encoding: cp1252}  # the header is on line 3
    columns:
      member_id: {type: bigint, required: true, from: Customer_ID}
      join_day: {type: integer, required: true, from: Join_Date, check: join_day between 1 and 31}
destinations:
  - table: members
    mode: append
    # Text that is then read as a date, so that 30 February is a reject and not an error in the query.
    sql: select member_id, printf('%04d-%02d-%02d', $year, $month, join_day) as joined_on from members
    columns:
      member_id: bigint
      joined_on: date
