"""A run on this machine: fetch a batch, then load it."""

import argparse
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from tablefeed.batch import Batch, Part
from tablefeed.cli.options import STATE_FOLDER, open_database
from tablefeed.cli.output import progress_bar, show_report
from tablefeed.duck import open_engine
from tablefeed.errors import PassingError, RunError, UsageError
from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.variables import with_overrides
from tablefeed.postgres.catalog import exists
from tablefeed.postgres.session import Database
from tablefeed.run.actions import load_batch
from tablefeed.run.feeds import former_cursors
from tablefeed.run.files import file_name
from tablefeed.run.log import RunLog
from tablefeed.run.migrate import migrate
from tablefeed.run.storage import Folder
from tablefeed.transform.wiring import Wiring


def new_batch(
    pipeline: Pipeline, inputs: Sequence[tuple[str, str]], variables: Sequence[tuple[str, str]]
) -> Batch:
    """A batch of the files that the user gave. `fetched` adds the other sources."""
    with_overrides(pipeline.variables, dict(variables))
    for source, file in inputs:
        if source not in pipeline.sources:
            raise UsageError(
                f"The pipeline has no source {source}. Its sources are {', '.join(pipeline.sources)}."
            )
        if not Path(file).exists() or Path(file).is_dir():
            hint = " To read a URL, write a pipeline for it with  tablefeed init." if "://" in file else ""
            raise UsageError(f"There is no file {file}.{hint}")
    if waiting := [name for name in pipeline.inbox_sources if name not in dict(inputs)]:
        raise UsageError(
            f"The source {waiting[0]} is fed by dropped files. Give one with  --input {waiting[0]}=FILE."
        )
    parts = [
        Part(source, os.fsencode(Path(file).name).decode(errors="replace"), file) for source, file in inputs
    ]
    return Batch(pipeline.name, str(uuid.uuid4()), None, parts, variables=dict(variables))


def needs_fetching(pipeline: Pipeline, batch: Batch) -> bool:
    return bool(pipeline.sources.keys() - {part.source for part in batch.parts})


@contextmanager
def fetched(pipeline: Pipeline, batch: Batch) -> Iterator[Batch]:
    """A failure to fetch comes back as a failed batch, for load to log."""
    if not needs_fetching(pipeline, batch):
        yield batch
        return
    from tablefeed.aws.secrets import read_secret
    from tablefeed.extract.run import extract

    if pipeline.transform or any(destination.sql for destination in pipeline.destinations):
        with open_engine() as engine:
            Wiring(pipeline, engine)
    with tempfile.TemporaryDirectory(prefix="tablefeed-") as folder:
        given = {part.source for part in batch.parts}
        try:
            batch = extract(pipeline, batch, Path(folder), read_secret, skip=given)
        except (RunError, PassingError) as error:
            batch = replace(batch, outcome="failed", reason=str(error))
        yield batch


def _refuse_overwriting_inputs(pipeline: Pipeline, batch: Batch, output: Path) -> None:
    written = (output / file_name(d.file, datetime.now(UTC)) for d in pipeline.destinations if d.file)
    for file in filter(Path.exists, written):
        if any(file.samefile(part.location) for part in batch.parts):
            raise UsageError(
                f"{file} is an input, and a destination would overwrite it. Choose another --output folder."
            )


def run_and_show(pipeline: Pipeline, batch: Batch, arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    _refuse_overwriting_inputs(pipeline, batch, Path(arguments.output))
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # a transform's print() must not spoil --json
        database = stack.enter_context(open_database(arguments))
        if needs_fetching(pipeline, batch):
            batch = stack.enter_context(_with_lease(pipeline, batch, database))
        if batch.outcome == "landed":
            batch = stack.enter_context(fetched(pipeline, batch))
        report = load_batch(
            pipeline,
            batch,
            database,
            Folder(Path(arguments.output), STATE_FOLDER),
            dry_run=arguments.dry_run,
            progress=stack.enter_context(progress_bar(pipeline.name)),
            redelivered=False,
        )
    seconds = round(time.monotonic() - started, 3)  # with the fetch
    return show_report(replace(report, seconds=seconds), arguments.json)


@contextmanager
def _with_lease(pipeline: Pipeline, batch: Batch, database: Database) -> Iterator[Batch]:
    """Holds the lease, and adds the cursors. They are in the database, and move only when a batch commits."""
    with database.connect() as session:
        migrate(session)
        log = RunLog(session, pipeline.name)
        if not log.try_lease() and pipeline.runs_alone:
            yield replace(batch, outcome="skipped", reason="The last run is still going.")
            return
        # A cursor says what the tables hold, so with all of them gone the feed starts over.
        tables = [d.table for d in pipeline.destinations if d.table]
        if batch.goes_on_from == "start" or (tables and not any(exists(session, table) for table in tables)):
            yield replace(batch, goes_on_from="start")
        elif batch.goes_on_from == "former cursor":
            yield replace(batch, cursors=log.cursors() | former_cursors(session, pipeline))
        else:
            yield replace(batch, cursors=log.cursors())
