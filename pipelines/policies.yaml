# yaml-language-server: $schema=../docs/pipeline.schema.json
# Insurance policies as CSV and their holders as JSON, joined in pandas.
schedule: cron(30 5 * * ? *)
sources:
  policies:
    http:
      url: ${env:POLICIES_URL}
    columns:
      policy_id: {type: text, required: true}
      holder_id: {type: bigint, required: true}
      product: {type: text, required: true}
      start_date: {type: date, required: true}
      premium:
        type: numeric(10,2)
        required: true
        check: premium > 0
  holders:
    http:
      url: ${env:POLICY_HOLDERS_URL}
    select: holders
    columns:
      holder_id: {type: bigint, required: true, from: id}
      holder_name: {type: text, required: true, from: name}
transform: policies.py:join
destinations:
  - table: policies
    from: detailed
    mode: sync
    key: [policy_id]
    columns: &detailed
      policy_id: text
      product: text
      premium: numeric(10,2)
      holder_id: bigint
      holder_name: {type: text, required: true}  # rejects a policy whose holder is unknown
      start_date: date
      days_since_start: {type: integer, check: days_since_start >= 0}
  - file: policies-{date}.parquet
    from: detailed
    columns: *detailed
  - table: policy_totals
    from: totals
    mode: replace
    columns:
      product: text
      policies: {type: integer, check: policies > 0}
      premium: numeric(14,2)
