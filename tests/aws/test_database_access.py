"""Logging in over TLS, and the roles that the stack sets up."""

import json
import os
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
import trustme

from tablefeed.aws.clients import client
from tablefeed.aws.login import stack_database
from tablefeed.aws.receipts import recent_receipts
from tablefeed.errors import RunError
from tablefeed.local.cloud import Context, handler_of
from tablefeed.local.postgres import private_postgres
from tablefeed.postgres.session import Database
from tests.stack.deployment import Deployment

ROWS = b"id,name\n1,Ada\n"


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def server(authority):
    """Like RDS: TLS, a role rds_iam, and a master user that is no superuser."""
    with private_postgres() as server:
        certificate, data = authority.issue_cert("localhost"), server.folder / "data"
        for name, pem in (
            ("server.crt", certificate.cert_chain_pems[0]),
            ("server.key", certificate.private_key_pem),
        ):
            pem.write_to_path(data / name)
            (data / name).chmod(0o600)
            os.chown(data / name, data.stat().st_uid, -1)
        with server.database.connect() as session:
            session.run("alter system set ssl = on")
            session.run("create role rds_iam")
            session.run("create role master login createrole password 'm@ster/1'")
            session.run("grant rds_iam to master with admin option")
            for name in ("sales", "tablefeed"):
                session.run(f"create database {name} owner master")
        server.restart()
        yield server


@pytest.fixture
def connect_load(cloud, server, tmp_path):
    """Points load at the server through the template's own URL and secret."""

    def connect(host, trusted, secret='{"username": "master", "password": "m@ster/1"}'):
        arn = client("secretsmanager").create_secret(Name=cloud.bucket.name, SecretString=secret)["ARN"]
        cloud.parameters.update(OwnDatabaseHost=host, OwnDatabasePort=server.port, OwnDatabaseSecretArn=arn)
        cloud.parameters.update(OwnDatabaseName="sales", OwnDatabaseUser="master")
        trusted.cert_pem.write_to_path(tmp_path / "database-ca.pem")
        url = cloud.deployment().environment("LoadFunction")["TABLEFEED_DATABASE_URL"]
        cloud.overrides.clear()
        cloud.overrides["TABLEFEED_DATABASE_URL"] = url.replace("/opt", str(tmp_path))
        cloud.drop("people", "a.csv", ROWS)
        cloud.pump()
        return recent_receipts(cloud.bucket, "people")[0]

    return connect


@pytest.mark.parametrize("secret", ['{"password": "m@ster/1"}', "m@ster/1"])
def test_the_right_certificate_and_a_password_secret_load(connect_load, authority, output, secret):
    assert connect_load("localhost", authority, secret).status == "loaded"
    assert "ster/1" not in output.text


def test_a_certificate_from_another_authority_is_refused(connect_load):
    receipt = connect_load("localhost", trustme.CA())
    assert receipt.status == "retrying" and "CERTIFICATE_VERIFY_FAILED" in receipt.error


def test_a_certificate_for_another_host_is_refused(connect_load, authority):
    receipt = connect_load("127.0.0.1", authority)
    assert receipt.status == "retrying" and "mismatch" in receipt.error


def test_by_default_the_password_is_an_iam_token_for_the_loader(cloud, monkeypatch):
    stack = Deployment(attributes={"Database.Endpoint.Address": "db.example.com"})
    with monkeypatch.context() as environment:
        for name, value in stack.environment("LoadFunction").items():
            environment.setenv(name, value)
        database = stack_database()
    address, _, query = database.password.partition("/?")
    assert (address, parse_qs(query)["DBUser"]) == ("db.example.com:5432", ["tablefeed_loader"])
    assert database.sslmode == "verify-full"


@pytest.fixture
def set_up(cloud, api, server):
    def send(request_type, password="m%40ster%2F1"):
        os.environ["TABLEFEED_DATABASE_URL"] = (
            f"postgresql://master:{password}@127.0.0.1:{server.port}/tablefeed"
        )
        ids = {"StackId": "s", "RequestId": "r", "LogicalResourceId": "DatabaseRoles"}
        handler_of("setup")({"RequestType": request_type, "ResponseURL": api.url, **ids}, Context("setup"))
        answer = json.loads(api.seen[-1].body)
        assert api.seen[-1].method == "PUT" and ids.items() <= answer.items()
        return answer

    api.RequestHandlerClass = type(
        "Put", (api.RequestHandlerClass,), {"do_PUT": api.RequestHandlerClass.do_GET}
    )
    return send


def test_the_loader_can_load_and_a_reader_can_only_read(cloud, server, set_up):
    assert [set_up(request)["Status"] for request in ("Create", "Update")] == ["SUCCESS", "SUCCESS"]
    with server.database.connect() as session:
        assert session.value("select pg_has_role('tablefeed_loader', 'rds_iam', 'member')")
        session.run("alter role tablefeed_loader password 'token'")
        session.run("create role bi login password 'token' in role tablefeed_reader")
    url = f"postgresql://tablefeed_loader:token@127.0.0.1:{server.port}/tablefeed"
    cloud.overrides["TABLEFEED_DATABASE_URL"] = url
    cloud.add(
        "people",
        "sources: {p: }\ndestinations: [{table: people, mode: replace}, {table: crm.people, mode: append}]",
    )
    cloud.drop("people", "a.csv", ROWS)
    cloud.pump()
    with replace(Database.from_url(url), user="bi").connect() as reader:
        assert reader.run("select name from people union all select name from crm.people") == [
            ["Ada"],
            ["Ada"],
        ]
        for forbidden in ("delete from people", "create table mine ()", "select * from tablefeed.rejects"):
            with pytest.raises(RunError, match="permission denied"):
                reader.run(forbidden)


def test_cloudformation_hears_of_a_failure_and_can_always_delete(set_up):
    answer = set_up("Create", password="wrong")
    assert answer["Status"] == "FAILED" and "password authentication failed" in answer["Reason"]
    assert set_up("Delete", password="wrong")["Status"] == "SUCCESS"
