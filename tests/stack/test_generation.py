"""Adding a pipeline is adding one file."""

import json

import pytest

from scripts.build import LAMBDA_LIMIT_BYTES, build_layer, check_size
from scripts.template import updated
from tablefeed.aws.events import Trigger
from tablefeed.errors import UsageError
from tablefeed.local.cloud import EXAMPLES
from tests.stack.deployment import ACCOUNT, TEMPLATE, Deployment

ORDERS = """\
schedule: cron(30 6 ? * MON-FRI *)
timezone: Europe/Berlin
expect_every: 4 days
sources:
  orders:
    http:
      url: ${env:ORDERS_URL}  # not ${env:IN_A_COMMENT}
      headers: {X-Key: "${secret:shop/orders#key}", X-Tenant: "${ssm:/shop/tenant}"}
destinations:
  - {table: "${env:SALES_SCHEMA}.orders", mode: append}
"""
GIVEN = {"OrdersUrl": "https://shop.example.com", "SalesSchema": "sales"}
TABLE = "destinations: [{table: t, mode: append, from: a}]\n"
FETCHED = "sources: {a: {http: {url: 'https://example.com'}}}\n"


@pytest.fixture
def template_for(tmp_path):
    def generate(text, name="daily-orders"):
        (tmp_path / f"{name}.yaml").write_text(text)
        return updated(TEMPLATE, tmp_path)

    return generate


def test_the_committed_template_matches_the_pipelines():
    assert updated(TEMPLATE, EXAMPLES) == TEMPLATE, "run  make template"


def test_the_schedule_sends_an_event_that_extract_takes(template_for):
    schedule = Deployment(template_for(ORDERS), **GIVEN)["DailyOrdersSchedule"]
    assert schedule["ScheduleExpression"] == "cron(30 6 ? * MON-FRI *)"
    assert schedule["ScheduleExpressionTimezone"] == "Europe/Berlin"
    event = schedule["Target"]["Input"].replace("<aws.scheduler.scheduled-time>", "2027-01-04T05:30:00Z")
    assert Trigger.from_event(json.loads(event)).batch_id == "daily-orders.20270104T053000Z"


def test_one_missing_value_keeps_the_pipeline_off(template_for):
    stack = Deployment(template_for(ORDERS), OrdersUrl="https://shop.example.com")
    assert "DailyOrdersSchedule" not in stack.resources
    assert "SALES_SCHEMA" not in stack.environment("LoadFunction")


def test_load_gets_only_the_values_that_it_reads(template_for):
    stack = Deployment(template_for(ORDERS), **GIVEN)
    names = {"ORDERS_URL", "SALES_SCHEMA", "IN_A_COMMENT"}
    assert names & stack.environment("ExtractFunction").keys() == {"ORDERS_URL", "SALES_SCHEMA"}
    assert names & stack.environment("LoadFunction").keys() == {"SALES_SCHEMA"}


def test_extract_may_read_exactly_the_secrets_that_pipelines_name(template_for):
    stack = Deployment(template_for(ORDERS))
    secret = (
        "secretsmanager:GetSecretValue",
        f"arn:aws:secretsmanager:us-east-1:{ACCOUNT}:secret:shop/orders-AbCdEf",
    )
    parameter = ("ssm:GetParameter", f"arn:aws:ssm:us-east-1:{ACCOUNT}:parameter/shop/tenant")
    for action, arn in (secret, parameter):
        assert stack.allows("ExtractFunction", action, arn)
        assert not stack.allows("ExtractFunction", action, arn + "-other")
        assert not stack.allows("LoadFunction", action, arn)


@pytest.mark.parametrize(
    ("every", "period", "periods"), [("10 minutes", 60, 10), ("1 day", 300, 288), ("25 hours", 3600, 25)]
)
def test_the_late_alarm_spans_expect_every(template_for, every, period, periods):
    alarm = Deployment(template_for(f"expect_every: {every}\n{FETCHED}{TABLE}"))["DailyOrdersLateAlarm"]
    assert (alarm["Period"], alarm["EvaluationPeriods"]) == (period, periods)


def test_a_pipeline_may_need_more_values_than_one_condition_takes(template_for):
    url = "https://example.com/" + "".join(f"${{env:PART_{n}}}" for n in range(12))
    template = template_for(f"schedule: rate(1 day)\nsources: {{a: {{http: {{url: '{url}'}}}}}}\n{TABLE}")
    values = {f"Part{n}": "x" for n in range(12)}
    assert "DailyOrdersSchedule" in Deployment(template, **values).resources
    assert "DailyOrdersSchedule" not in Deployment(template, **values | {"Part9": ""}).resources


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"schedule: cron(0 6 * * *)\n{FETCHED}", "line 1, schedule: cron has six fields"),
        (f"schedule: rate(1 day)\ntimezone: Berlin\n{FETCHED}", "not a time zone"),
        (f"schedule: ${{env:WHEN}}\n{FETCHED}", "write its value here"),
        (f"expect_every: 8 days\n{FETCHED}", "1 minute to 7 days"),
        ("sources: {a: , b: }\n", "a and b would come from the inbox"),
        ("sources: {a: , b: {http: {url: 'https://example.com'}}}\n", "a would come from the inbox"),
        ("sources: {a: {http: {url: '${env:AWS_SESSION_TOKEN}'}}}\n", "cannot supply"),
        ("sources: {a: {http: {url: '${secret:*}'}}}\n", "cannot supply"),
        ("sources: {a: {http: {url: '${env:ALARM_EMAIL}'}}}\n", "Two names become AlarmEmail"),
    ],
)
def test_a_pipeline_that_cannot_be_deployed_is_refused(template_for, text, message):
    with pytest.raises(UsageError, match=message):
        template_for(text + TABLE)


def test_the_build_refuses_a_stale_template(tmp_path, monkeypatch):
    (tmp_path / "pipelines").mkdir()
    (tmp_path / "pipelines/orders.yaml").write_text(ORDERS)
    (tmp_path / "template.yaml").write_text(updated(TEMPLATE, tmp_path / "pipelines"))
    (tmp_path / "pipelines/orders.yaml").write_text(ORDERS.replace("30 6", "30 7"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="make template"):
        build_layer(tmp_path / "layer")


def test_the_size_limit_counts_the_layer_and_names_the_largest_package(tmp_path):
    for name in ("LoadFunction/pyarrow/lib.so", "CoreLayer/python/lib.so"):
        (tmp_path / name).parent.mkdir(parents=True)
        with (tmp_path / name).open("wb") as sparse:
            sparse.truncate(LAMBDA_LIMIT_BYTES * 3 // 5)
    with pytest.raises(UsageError, match=r"LoadFunction is 300 MB with its layer.*pyarrow 150 MB"):
        check_size(tmp_path / "LoadFunction", tmp_path / "CoreLayer")
