# yaml-language-server: $schema=../docs/pipeline.schema.json
# A CSV file dropped at inbox/customers/, tidied row by row in Python.
sources:
  customers:
    columns:
      customer_id: {type: bigint, required: true}
      first_name: text
      last_name: text
      email: text
      age: {type: integer, check: age between 0 and 130}
transform: customers.py:tidy
destinations:
  - table: customers
    mode: upsert
    key: [customer_id]
  - file: customers-tidy.csv
