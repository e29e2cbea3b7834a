"""The rights on the database that a load may need. Each mode names those that it needs on its table."""

from tablefeed.errors import RunError
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.session import Session
from tablefeed.sql import quoted, table_parts


def check_may_stage(table: Table) -> None:
    if not table.may_stage:
        raise RunError(
            f"Loading {table.name} passes through a temporary table, which this role may not create. "
            "Have the database's owner run  grant temporary on database NAME to ROLE."
        )


def check_may_create(session: Session, name: str) -> None:
    parts = table_parts(name)
    schema = parts[0] if parts[1:] else session.value("select current_schema()") or "public"
    may_create = session.value(
        "select coalesce(has_schema_privilege(to_regnamespace(:schema)::oid, 'create'), "
        "has_database_privilege(current_database(), 'create'))",
        schema=quoted(schema),
    )
    if not may_create:
        raise RunError(
            f"{name} does not exist, and this role may not create it in the schema {schema}. "
            f"Have an administrator create it, or run  grant create on schema {quoted(schema)} to ROLE."
        )
