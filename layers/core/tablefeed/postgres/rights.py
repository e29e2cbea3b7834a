"""The rights that a load needs, for `run` and `check` alike."""

from tablefeed.errors import RunError
from tablefeed.pipeline.model import Destination
from tablefeed.postgres import deletes
from tablefeed.postgres.catalog import Table, require
from tablefeed.postgres.session import Session
from tablefeed.sql import quoted, table_parts


def check_mode_rights(destination: Destination, table: Table, names: list[str], truncates: bool) -> None:
    """`names` are the columns that the batch writes."""
    deletes_rows = destination.deletes and not truncates
    needed = ["select"] * (destination.merges or deletes_rows) + ["update"] * destination.merges
    require(table, needed + ["delete"] * deletes_rows, destination.mode or "")
    if destination.min_rows and destination.min_rows.is_share:
        require(table, ["select"], "min_rows as a share")
    if deletes_rows:
        deletes.check_rights(table, names if destination.clears else None)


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
