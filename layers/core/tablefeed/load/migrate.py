"""Creates the run log's schema, and brings it up to date."""

from pathlib import Path

from tablefeed.errors import PassingError
from tablefeed.load.database import Refusal, Session

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(session: Session, folder: Path = MIGRATIONS) -> None:
    scripts = {int(path.name.partition("_")[0]): path for path in sorted(folder.glob("*.sql"))}
    try:
        if _version(session, max(scripts)) == max(scripts):
            return
        # Taken outside the transaction, so that what follows sees what another loader has just created.
        session.run("select pg_advisory_lock(hashtextextended('tablefeed migrations', 0))")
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
        session.run("select pg_advisory_unlock(hashtextextended('tablefeed migrations', 0))")
    except Refusal as error:
        # Nothing can be logged, and the batch is not at fault, so it stays in the queue.
        raise PassingError(
            f"The run log in the schema tablefeed cannot be used. {error} Have an administrator run  "
            "create schema tablefeed authorization ROLE  or, if it exists, "
            "grant this role usage on it and all on its tables."
        ) from error


def _version(session: Session, newest: int) -> int:
    if not session.value("select to_regclass('tablefeed.migrations') is not null"):
        return 0
    version = int(session.value("select coalesce(max(version), 0) from tablefeed.migrations"))
    if version > newest:
        raise PassingError(f"The run log has version {version}, from a newer tablefeed. Upgrade this one.")
    return version
