# yaml-language-server: $schema=../docs/pipeline.schema.json
# A university's course report. The API answers {"message": "<CSV text>"}.
schedule: rate(1 hour)
expect_every: 3 hours
sources:
  courses:
    http:
      url: ${env:BATCH_API_URL}
    select: message
    columns:
      course_name: text
      status: text
      total_enrolled: integer
      total_completed: integer
      completion_rate: numeric
      time_spent: integer
destinations:
  - table: etl_table
    mode: replace
