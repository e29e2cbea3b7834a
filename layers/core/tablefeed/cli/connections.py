"""The steps of `tablefeed check` that reach a source, a database or a stack. None of them writes."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from tablefeed.aws import keys
from tablefeed.aws.secrets import read_secret
from tablefeed.aws.stack import Stack
from tablefeed.batch import Part
from tablefeed.errors import TablefeedError, UsageError
from tablefeed.extract.run import probe
from tablefeed.local.postgres_programs import OLDEST_VERSION
from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.remote import REFERENCE
from tablefeed.postgres.session import Session
from tablefeed.run.coordinator import SESSION_SETTINGS
from tablefeed.run.migrate import check_run_log
from tablefeed.run.rehearsal import Step, rehearse


def pipeline_steps(pipeline: Pipeline, session: Session | None) -> Iterator[Step]:
    """Tries each source, and then rehearses a load of the samples that they gave."""
    samples: dict[str, list[Part]] = {}
    with TemporaryDirectory(prefix="tablefeed-") as folder:
        for name, source in pipeline.sources.items():
            if source.remote is None:
                continue
            subject = f"{pipeline.name}, source {name}"
            needed = {key for kind, key in REFERENCE.findall(repr(source.remote)) if kind == "env"}
            if unset := sorted(needed - os.environ.keys()):
                yield Step(subject, "skipped", f"not set here: {', '.join(unset)}")
                continue
            try:
                found = probe(pipeline, name, Path(folder), read_secret)
            except TablefeedError as error:
                yield Step(subject, "failed", str(error))
                continue
            samples |= {name: found.parts} if found.parts else {}
            yield Step(subject, "ok", found.detail)
        yield from rehearse(pipeline, samples, session)


def database_steps(session: Session) -> Iterator[Step]:
    version = int(session.value("show server_version_num")) // 10_000
    detail = f"logged in to Postgres {version} as {session.value('select current_user')}"
    if version < OLDEST_VERSION:
        raise UsageError(f"{detail}; tablefeed needs {OLDEST_VERSION} or later")
    session.run(f"{SESSION_SETTINGS}; set default_transaction_read_only = on")
    yield Step("database", "ok", detail)
    try:
        yield Step("run log", "ok", check_run_log(session))
    except TablefeedError as error:
        yield Step("run log", "failed", str(error))


def stack_steps(stack: Stack) -> Iterator[Step]:
    any(stack.bucket.keys(keys.RECEIPTS, limit=1))
    yield Step("bucket", "ok", f"listed {stack.bucket.url(keys.RECEIPTS)}")
    if stack.dead_letter_queue:
        count = stack.dead_letters()
        detail = f"holds {count:,}. Mend the cause, then redrive the queue." if count else "empty"
        yield Step("dead-letter queue", "warning" if count else "ok", detail)
    reason = "only the load function reaches it; tablefeed trigger tries the whole way"
    yield Step("database", "skipped", reason)
