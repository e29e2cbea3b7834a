sources:
  members:
    sftp:
      host: ${env:SFTP_HOST}
      port: ${env:SFTP_PORT}
      host_key: ${env:SFTP_HOST_KEY}
      user: ${env:SFTP_USER}
      password: ${env:SFTP_PASSWORD}
      path: "*.csv"
      settle: 0 seconds
destinations:
  - {table: members, mode: append}
