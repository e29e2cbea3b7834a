"""Past runs, from a stack's receipts or from a database's run log."""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tablefeed.aws import keys, receipts
from tablefeed.aws.stack import Stack
from tablefeed.cli import options
from tablefeed.cli.deployment import add_stack, find_stack, stack_words
from tablefeed.errors import UsageError
from tablefeed.postgres.session import Session
from tablefeed.report import Reject, Report
from tablefeed.run.log import read_rejects, read_runs

# Each receipt costs one call to S3, so a search reads 20 runs first, and more only if it must.
LOOK_BACK = (20, 200, 2000)


@dataclass(frozen=True)
class StackHistory:
    stack: Stack

    def pipelines(self) -> list[str]:
        return receipts.pipelines_with_receipts(self.stack.bucket)

    def runs(self, name: str, limit: int) -> list[Report]:
        """The runs of a pipeline or a batch, newest first."""
        if keys.pipeline_of_batch(name) != name:
            return receipts.batch_receipts(self.stack.bucket, name)[:limit]
        return receipts.recent_receipts(self.stack.bucket, name, limit)

    def rejects(self, report: Report) -> Iterator[Reject]:
        with TemporaryDirectory(prefix="tablefeed-") as folder:
            yield from receipts.all_rejects(self.stack.bucket, report, Path(folder))

    def dead_letters(self) -> int | None:
        return self.stack.dead_letters() if self.stack.dead_letter_queue else None


class DatabaseHistory:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._has_log = session.value("select to_regclass('tablefeed.runs') is not null")

    def pipelines(self) -> list[str]:
        query = "select distinct pipeline from tablefeed.runs order by 1"
        return [name for (name,) in self._session.run(query)] if self._has_log else []

    def runs(self, name: str, limit: int) -> list[Report]:
        condition = "(pipeline = :name or batch = :name)"
        return read_runs(self._session, condition, limit, name=name) if self._has_log else []

    def rejects(self, report: Report) -> Iterator[Reject]:
        """Reads the full file that a run from this folder left, or else the first rejects in the run log."""
        file = options.STATE_FOLDER / "rejects" / f"{report.run}.jsonl"
        if not file.is_file():
            yield from read_rejects(self._session, report.run)
            return
        with file.open("rb") as lines:
            yield from (Reject(**json.loads(line)) for line in lines)

    def dead_letters(self) -> None:
        """Only a stack has a queue."""


History = StackHistory | DatabaseHistory


def add_history(parser: argparse.ArgumentParser) -> None:
    add_stack(parser)
    options.add_database(parser)


def means_database(arguments: argparse.Namespace) -> bool:
    """Whether to read a database, not a stack. A stack option overrides TABLEFEED_DATABASE_URL."""
    if stack_words(arguments) and (arguments.local or arguments.database_url):
        raise UsageError("Name either a stack or a database.")
    return options.names_database(arguments) and not stack_words(arguments)


@contextmanager
def open_history(arguments: argparse.Namespace) -> Iterator[History]:
    if means_database(arguments):
        with options.open_database(arguments) as database, database.connect() as session:
            yield DatabaseHistory(session)
    else:
        yield StackHistory(find_stack(arguments))


def runs_of(history: History, name: str, limit: int) -> list[Report]:
    """Raises if the name has no runs: it is probably misspelt, and must not look free of failures."""
    if found := history.runs(name, limit):
        return found
    known = ", ".join(history.pipelines()) or "none"
    raise UsageError(f"No pipeline or batch named {name} has a run. Pipelines with runs: {known}.")


def search(history: History, name: str, wanted: Callable[[Report], object], limit: int) -> list[Report]:
    """The newest runs that are `wanted`."""
    for look_back in sorted({max(count, limit) for count in LOOK_BACK}):
        runs = runs_of(history, name, look_back)
        found = list(filter(wanted, runs))
        if len(found) >= limit or len(runs) < look_back:
            break
    return found[:limit]
