import json
import tomllib

import pytest

from tablefeed.aws import keys
from tablefeed.local.cloud import PROJECT
from tests.stack.deployment import ACCOUNT, Deployment, listed

OWN = {
    "OwnDatabaseHost": "db.example.com",
    "OwnDatabaseName": "sales",
    "OwnDatabaseUser": "feeder",
    "OwnSubnetIds": "subnet-1,subnet-2",
    "OwnSecurityGroupIds": "sg-1",
}
SECRET = f"arn:aws:secretsmanager:us-east-1:{ACCOUNT}:secret:database-AbCdEf"
DATABASE_USERS = f"arn:aws:rds-db:us-east-1:{ACCOUNT}:dbuser"


@pytest.fixture(scope="module")
def stack():
    return Deployment(attributes={"Database.DbiResourceId": "db-NEW"})


def test_a_fresh_deploy_schedules_nothing(stack):
    assert stack.of_type("AWS::Scheduler::Schedule") == []
    assert "CoursesLateAlarm" not in stack.resources


def test_a_pipeline_is_scheduled_once_it_has_its_values_and_the_switch_is_on():
    url = "https://api.example.com/report"
    assert {"CoursesSchedule", "CoursesLateAlarm"} <= Deployment(BatchApiUrl=url).resources.keys()
    assert Deployment(BatchApiUrl=url).environment("ExtractFunction")["BATCH_API_URL"] == url
    assert Deployment(BatchApiUrl=url, Schedules="disabled").of_type("AWS::Scheduler::Schedule") == []


def test_the_bucket_notifies_for_the_prefixes_that_start_a_load(stack):
    assert sorted(stack.notified_prefixes()) == sorted(keys.STARTS_A_LOAD)
    sender = stack["LoadQueuePolicy"]["PolicyDocument"]["Statement"][0]["Condition"]["ArnEquals"]
    assert sender == {"aws:SourceArn": f"arn:aws:s3:::{stack.bucket}"}


def test_load_may_write_nothing_that_starts_a_load(stack):
    for prefix in stack.notified_prefixes():
        assert not stack.allows("LoadFunction", "s3:PutObject", f"arn:aws:s3:::{stack.bucket}/{prefix}a/b")


@pytest.mark.parametrize("prefix", [keys.INBOX, keys.REQUESTS, keys.RECEIPTS, keys.REJECTS, keys.OUTPUTS])
@pytest.mark.parametrize("action", ["s3:GetObject", "s3:PutObject"])
def test_extract_reaches_only_its_own_prefixes(stack, action, prefix):
    assert not stack.allows("ExtractFunction", action, f"arn:aws:s3:::{stack.bucket}/{prefix}a/b")


@pytest.mark.parametrize("function", ["ExtractFunction", "LoadFunction"])
def test_no_statement_is_open_ended(stack, function):
    for statement in stack.statements(function):
        assert not any("*" in action for action in listed(statement["Action"]))
        assert "*" not in listed(statement["Resource"])


def test_only_load_reaches_the_database_and_not_as_the_master_user(stack):
    assert stack.allows("LoadFunction", "rds-db:connect", f"{DATABASE_USERS}:db-NEW/tablefeed_loader")
    assert not stack.allows("LoadFunction", "rds-db:connect", f"{DATABASE_USERS}:db-NEW/tablefeed_admin")
    assert not stack.allows("ExtractFunction", "rds-db:connect", f"{DATABASE_USERS}:db-NEW/tablefeed_loader")
    assert "VpcConfig" not in stack["ExtractFunction"]


def test_the_network_has_no_way_out_but_s3(stack):
    kinds = {resource["Type"] for resource in stack.resources.values()}
    assert not kinds & {"AWS::EC2::NatGateway", "AWS::EC2::InternetGateway", "AWS::EC2::Route"}
    assert stack["S3Endpoint"]["VpcEndpointType"] == "Gateway"
    assert stack["Database"]["PubliclyAccessible"] is False


def test_what_outlives_the_stack_depends_on_nothing_that_does_not(stack):
    kept = {
        name for name, resource in stack.resources.items() if "Retain" in resource.get("DeletionPolicy", "")
    }
    assert {"Bucket", "Database"} <= kept
    for name in kept - {"Bucket"}:
        properties = json.dumps(stack.resources[name]["Properties"])
        assert {other for other in stack.resources if f'"!Ref": "{other}"' in properties} <= kept


def test_a_message_stays_hidden_while_load_can_still_run(stack):
    assert stack["LoadQueue"]["VisibilityTimeout"] > stack.template["Globals"]["Function"]["Timeout"]
    assert stack["LoadFunction"]["Events"]["Queue"]["Properties"]["FunctionResponseTypes"] == [
        "ReportBatchItemFailures"
    ]


def test_cursors_and_file_destinations_never_expire(stack):
    rules = stack["Bucket"]["LifecycleConfiguration"]["Rules"]
    expiring = tuple(rule.get("Prefix", "") for rule in rules if "ExpirationInDays" in rule)
    assert keys.RAW in expiring
    assert not any(prefix.startswith(expiring) for prefix in (keys.BATCHES, keys.LEASES, keys.OUTPUTS))


def test_an_own_database_by_iam_creates_no_network_or_database():
    stack = Deployment(**OWN, OwnDatabaseResourceId="db-OWN")
    assert not [
        name for name, each in stack.resources.items() if each["Type"].startswith(("AWS::EC2", "AWS::RDS"))
    ]
    assert stack["LoadFunction"]["VpcConfig"] == {
        "SubnetIds": ["subnet-1", "subnet-2"],
        "SecurityGroupIds": ["sg-1"],
    }
    url = stack.environment("LoadFunction")["TABLEFEED_DATABASE_URL"]
    assert url.startswith("postgresql://feeder@db.example.com:5432/sales?sslmode=verify-full&")
    assert stack.allows("LoadFunction", "rds-db:connect", f"{DATABASE_USERS}:db-OWN/feeder")


def test_an_own_database_by_password_lets_only_load_read_the_secret():
    stack = Deployment(**OWN, OwnDatabaseSecretArn=SECRET)
    assert stack.environment("LoadFunction")["TABLEFEED_DATABASE_LOGIN"] == SECRET
    assert stack.allows("LoadFunction", "secretsmanager:GetSecretValue", SECRET)
    assert not stack.allows("ExtractFunction", "secretsmanager:GetSecretValue", SECRET)


def test_extract_can_run_in_given_subnets():
    stack = Deployment(ExtractSubnetIds="subnet-9", ExtractSecurityGroupIds="sg-9")
    assert stack["ExtractFunction"]["VpcConfig"] == {"SubnetIds": ["subnet-9"], "SecurityGroupIds": ["sg-9"]}
    assert len(stack["ExtractRole"]["ManagedPolicyArns"]) == 1


@pytest.mark.parametrize("name", ["dev", "prod"])
def test_samconfig_sets_only_parameters_that_exist(stack, name):
    config = tomllib.loads((PROJECT / "samconfig.toml").read_text())
    given = {text.partition("=")[0] for text in config[name]["deploy"]["parameters"]["parameter_overrides"]}
    assert "Schedules" in given
    assert given <= stack.template["Parameters"].keys()


def test_the_env_file_sets_only_variables_that_sam_passes_on(stack):
    sections = [stack.template["Globals"]["Function"]]
    sections += [stack.resources[name]["Properties"] for name in ("ExtractFunction", "LoadFunction")]
    declared = {name for section in sections for name in section["Environment"]["Variables"]}
    assert json.loads((PROJECT / "events/env.json").read_text())["Parameters"].keys() <= declared
    assert "AWS_ENDPOINT_URL" not in stack.environment("LoadFunction")
