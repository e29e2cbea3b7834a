"""Planted secrets reach their source, and no place that an operator or another server can see."""

import json
import uuid

from tablefeed.aws.clients import client
from tablefeed.cli.main import main
from tablefeed.local.cloud import local_cloud
from tests.extract.api_server import Answer, api_server

TOKEN, TENANT = "planted-token-4711", "planted-tenant-0815"
PIPELINE = """\
sources:
  orders:
    http:
      url: %(url)s/orders
      auth: {bearer: "${secret:%(name)s#token}"}
      headers: {X-Tenant: "${ssm:/%(name)s}"}
      paging: link_header
      retries: 0
destinations:
  - {table: orders, mode: append}
"""


def test_secrets_are_in_no_output_log_manifest_receipt_or_other_server(db, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, file = uuid.uuid4().hex, tmp_path / "orders.yaml"
    with (
        api_server(lambda seen: [{"id": 2}]) as other,
        api_server(None) as api,
        local_cloud(db.url, tmp_path, logs=True) as cloud,
    ):
        client("secretsmanager").create_secret(Name=name, SecretString=json.dumps({"token": TOKEN}))
        client("ssm").put_parameter(Name=f"/{name}", Value=TENANT, Type="SecureString")
        file.write_text(PIPELINE % {"url": api.url, "name": name})
        database, stack = ["--database-url", db.url], ["--bucket", cloud.bucket.name]
        for api.answer in (
            lambda seen: Answer([{"id": 1}], headers={"Link": f'<{other.url}/next>; rel="next"'}),
            lambda seen: Answer(status=302, headers={"Location": f"{other.url}/moved"}),
            lambda seen: Answer(status=302, headers={"Location": f"{other.url}/?t={TOKEN}"}),
            lambda seen: Answer(seen.headers, status=403),
        ):
            cloud.extract("orders")
            cloud.pump()
            main(["run", str(file), "--json", *database])
            main(["check", str(file), *stack])
        for place in (database, stack):
            for command in (["status"], ["runs", "--json"]):
                assert main([*command, *place]) == 0
        stored = [f"{key} {cloud.bucket.read(key)[0]}" for key in cloud.bucket.keys("")]

    assert {(seen.headers["authorization"], seen.headers["x-tenant"]) for seen in api.seen} == {
        (f"Bearer {TOKEN}", TENANT)
    }
    assert {seen.path for seen in other.seen} == {"/next", "/moved"}
    logged = [db.rows(f"tablefeed.{table}") for table in ("runs", "batches", "rejects", "cursors")]
    assert [run["status"] for run in db.rows("tablefeed.runs", "started_at")] == ["loaded"] * 4 + [
        "failed"
    ] * 4
    printed = "".join(capfd.readouterr())
    assert "***" in printed and "Run ended" in printed
    for seen_by_others in (printed, stored, logged, other.seen):
        assert "planted" not in str(seen_by_others)


def test_a_key_that_a_successful_reply_repeats_is_in_no_table_reject_or_log(feed, monkeypatch):
    monkeypatch.setenv("SHOP", TOKEN)
    pipeline = {"max_rejects": 1, "destinations": [{"table": "t", "mode": "append"}]}
    with api_server(None) as api:
        http = {"url": api.url, "auth": {"api_key": {"param": "k", "value": "${env:SHOP}"}}}
        source = {"http": http, "select": "rows", "columns": {"id": "integer", "url": "text"}}
        results = []
        for api.answer in (
            lambda seen: {"rows": [{"id": 1, "url": seen.target}, {"id": seen.query["k"], "url": ""}]},
            lambda seen: {"message": f"The key {seen.query['k']} has expired"},
        ):
            results.append(feed.run(pipeline | {"sources": {"a": source}}))
    assert [result["status"] for result in results] == ["loaded", "failed"]
    assert feed.db.values("t") == [("1", "/?k=***")]
    logged = [feed.db.rows(f"tablefeed.{table}") for table in ("runs", "rejects")]
    assert "planted" not in str([results, logged, [result.stderr for result in results]])
