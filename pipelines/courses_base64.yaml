# yaml-language-server: $schema=../docs/pipeline.schema.json
# The course report from an API that answers {"message": "<CSV text in base64>"}.
schedule: rate(1 hour)
sources:
  courses:
    http:
      url: ${env:COURSES_BASE64_URL}
    select: message
    read: {base64: true}
    columns:
      course_name: text
      status: text
      total_enrolled: integer
      total_completed: integer
      completion_rate: numeric
      time_spent: integer
destinations:
  - table: courses_base64
    mode: replace
