"""Creates the run log's schema, and brings it up to date."""

from pathlib import Path

from tablefeed.errors import PassingError, RunError
from tablefeed.postgres.rights import check_may_create
from tablefeed.postgres.session import Refusal, Session, advisory

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(session: Session, folder: Path = MIGRATIONS) -> None:
    scripts = _scripts(folder)
    try:
        if _version(session, max(scripts)) == max(scripts):
            return
        # Taken outside the transaction, so that what follows sees what another loader has just created.
        session.run(advisory("pg_advisory_lock", "'tablefeed migrations'"))
        session.run("begin isolation level read committed")
        # Even with IF NOT EXISTS, CREATE SCHEMA needs a right on the database that a limited role lacks.
        if not session.value("select to_regnamespace('tablefeed') is not null"):
            session.run("create schema tablefeed")
        session.run("create table if not exists tablefeed.migrations (version integer primary key)")
        applied = _version(session, max(scripts))
        for version, script in scripts.items():
            if version > applied:
                session.run(script.read_text(encoding="utf-8"))
                session.run(f"insert into tablefeed.migrations values ({version})")
        session.run("commit")
        session.run(advisory("pg_advisory_unlock", "'tablefeed migrations'"))
    except Refusal as error:
        # Nothing can be logged, and the batch is not at fault, so it stays in the queue.
        raise PassingError(
            f"The run log in the schema tablefeed cannot be used. {error} Have an administrator run  "
            "create schema tablefeed authorization ROLE  or, if it exists, "
            "grant this role usage on it and all on its tables. After an upgrade, the first load must be by "
            "the role that owns them."
        ) from error


def check_run_log(session: Session) -> str:
    """Describes the state of the run log for `check`, without changing anything."""
    tables = session.run(
        "select relname, pg_has_role(relowner, 'usage') and has_schema_privilege(relnamespace, 'create'), "
        "has_schema_privilege(relnamespace, 'usage') and (select bool_and(has_table_privilege(c.oid, needed)) "
        "from unnest(case relname when 'migrations' then '{select}' else '{select,insert,update,delete}'::text[] end) "
        "as needed) from pg_class as c where relnamespace = to_regnamespace('tablefeed') and relkind = 'r' order by 1"
    )
    if not tables:
        check_may_create(session, "tablefeed.runs")
        return "the first load will create it"
    if closed := [f"tablefeed.{name}" for name, _, is_open in tables if not is_open]:
        raise RunError(
            f"This role cannot use {', '.join(closed)}. Grant it usage on the schema, and "
            "select, insert, update, delete on its tables."
        )
    newest = max(_scripts(MIGRATIONS))
    if _version(session, newest) == newest:
        return "exists, and this role may write it"
    if not all(is_owned for _, is_owned, _ in tables):
        raise RunError("It needs an upgrade. Run one load as the role that owns its tables.")
    return "the next load will upgrade it"


def _scripts(folder: Path) -> dict[int, Path]:
    return {int(path.name.partition("_")[0]): path for path in sorted(folder.glob("*.sql"))}


def _version(session: Session, newest: int) -> int:
    if not session.value("select to_regclass('tablefeed.migrations') is not null"):
        return 0
    version = int(session.value("select coalesce(max(version), 0) from tablefeed.migrations"))
    if version > newest:
        raise PassingError(f"The run log has version {version}, from a newer tablefeed. Upgrade this one.")
    return version
