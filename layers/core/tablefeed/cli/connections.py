"""The steps of `tablefeed check` that reach a source, a database or a stack. None of them writes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tablefeed.aws import keys
from tablefeed.aws.stack import Stack
from tablefeed.batch import Batch
from tablefeed.cli.by_hand import look_up_secret
from tablefeed.errors import TablefeedError
from tablefeed.extract.run import extract
from tablefeed.load.database import Session
from tablefeed.local.postgres_programs import OLDEST_VERSION
from tablefeed.pipeline.model import Destination, Pipeline, Source, table_parts
from tablefeed.pipeline.remote import REFERENCE
from tablefeed.read.engine import quoted

# No file has a marker with this ending, so extract signs in and lists, and downloads nothing.
_ABSENT_MARKER = ".tablefeed-check"
_RIGHTS = {
    "append": ["insert"],
    "upsert": ["select", "insert", "update"],
    "sync": ["select", "insert", "update", "delete"],
    "replace": ["insert", "truncate"],
}


@dataclass(frozen=True)
class Step:
    subject: str
    status: Literal["ok", "skipped", "warning", "failed"]
    detail: str


def source_steps(pipeline: Pipeline) -> Iterator[Step]:
    for name, source in pipeline.sources.items():
        if source.remote is None:
            continue
        subject = f"{pipeline.name}, source {name}"
        needed = {key for kind, key in REFERENCE.findall(repr(source.remote)) if kind == "env"}
        if unset := sorted(needed - os.environ.keys()):
            yield Step(subject, "skipped", f"not set here: {', '.join(unset)}")
            continue
        trial = pipeline.model_copy(update={"sources": {name: _least_of(source)}})
        try:
            with TemporaryDirectory(prefix="tablefeed-") as folder:
                batch = extract(trial, Batch(pipeline.name, "check", None), Path(folder), look_up_secret)
        except TablefeedError as error:
            yield Step(subject, "failed", str(error).removeprefix(f"Source {name}: "))
        else:
            found = (
                "no file matches yet" if any("no file matches" in n for n in batch.notes) else "found files"
            )
            yield Step(subject, "ok", "answered its first request" if source.http else f"signed in; {found}")


def _least_of(source: Source) -> Source:
    """The same source, asked for as little as shows that it works."""
    if http := source.http:
        first = {name: values[:1] for name, values in http.each.items()}
        least = http.model_copy(update={"retries": 0, "paging": None, "each": first})
        return source.model_copy(update={"http": least})
    kind, server = ("sftp", source.sftp) if source.sftp else ("ftp", source.ftp)
    assert server
    return source.model_copy(
        update={kind: server.model_copy(update={"retries": 0, "marker": _ABSENT_MARKER})}
    )


def database_steps(session: Session, pipelines: list[Pipeline]) -> Iterator[Step]:
    version = int(session.value("show server_version_num")) // 10_000
    detail = f"logged in to Postgres {version} as {session.value('select current_user')}"
    if version < OLDEST_VERSION:
        yield Step("database", "failed", f"{detail}; tablefeed needs {OLDEST_VERSION} or later")
        return
    yield Step("database", "ok", detail)
    yield _table_step(session, "run log", ["tablefeed", "runs"], ["select", "insert", "update", "delete"])
    for pipeline in pipelines:
        for destination in pipeline.destinations:
            if destination.table:
                subject = f"{pipeline.name}, table {destination.table}"
                yield _table_step(session, subject, table_parts(destination.table), _rights(destination))


def _rights(destination: Destination) -> list[str]:
    if destination.mode == "replace" and destination.scope:
        return ["select", "insert", "delete"]
    return _RIGHTS[destination.mode or "append"]


def _table_step(session: Session, subject: str, parts: list[str], rights: list[str]) -> Step:
    name = ".".join(map(quoted, parts))
    try:
        exists = session.value("select to_regclass(:name) is not null", name=name)
    except TablefeedError as error:  # a schema that this role may not enter
        return Step(subject, "failed", str(error))
    if exists:
        query = "select has_table_privilege(:name, :right)"
        if lacking := [right for right in rights if not session.value(query, name=name, right=right)]:
            return Step(
                subject, "failed", f"this role lacks a right. Grant it {', '.join(lacking)} on {name}."
            )
        return Step(subject, "ok", "exists, and this role may write it")
    schema = parts[0] if parts[1:] else session.value("select current_schema()") or "public"
    may_create = session.value(
        "select coalesce(has_schema_privilege(to_regnamespace(:schema)::oid, 'create'), "
        "has_database_privilege(current_database(), 'create'))",
        schema=quoted(schema),
    )
    if may_create:
        return Step(subject, "ok", "the first load will create it")
    return Step(subject, "failed", f"does not exist, and this role may not create it in the schema {schema}.")


def stack_steps(stack: Stack) -> Iterator[Step]:
    any(stack.bucket.keys(keys.RECEIPTS, limit=1))
    yield Step("bucket", "ok", f"listed {stack.bucket.url(keys.RECEIPTS)}")
    if stack.dead_letter_queue:
        count = stack.dead_letters()
        detail = f"holds {count:,}. Mend the cause, then redrive the queue." if count else "empty"
        yield Step("dead-letter queue", "warning" if count else "ok", detail)
    yield Step(
        "database", "skipped", "only the load function reaches it; tablefeed trigger tries the whole way"
    )
