"""How a function logs in to the database."""

import json
import os
from dataclasses import replace

from tablefeed.aws.clients import calling, client
from tablefeed.aws.secrets import read_secret
from tablefeed.errors import PassingError
from tablefeed.postgres.session import Database


def stack_database() -> Database:
    """TABLEFEED_DATABASE_LOGIN is iam, a secret's ARN, or empty when the URL is enough."""
    database = Database.from_url(os.environ["TABLEFEED_DATABASE_URL"])
    login = os.environ.get("TABLEFEED_DATABASE_LOGIN")
    if not login:
        return database
    return replace(database, password=_iam_token(database) if login == "iam" else _password(login))


def _iam_token(database: Database) -> str:
    """Signed here, with no call to AWS. It is good for 15 minutes, as long as a function can run."""
    with calling("sign a database token"):
        return str(client("rds").generate_db_auth_token(database.host, database.port, database.user))


def _password(arn: str) -> str:
    """The secret is the password itself, or JSON as RDS writes it."""
    secret = read_secret("secret", arn)
    try:
        fields = json.loads(secret)
    except ValueError:
        return secret
    if not isinstance(fields, dict):
        return secret
    if "password" not in fields:
        raise PassingError(f'The secret {arn} has no key "password". Nothing was loaded. Add the key.')
    return str(fields["password"])
