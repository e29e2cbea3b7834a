"""Fetches a pipeline's sources into a batch, or tries one of them."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

from tablefeed.batch import Batch
from tablefeed.errors import PassingError, RunError, TablefeedError
from tablefeed.extract.clock import Clock, OutOfTime
from tablefeed.extract.connector import Connector, Job, Probe
from tablefeed.extract.freshness import NOTHING_NEW
from tablefeed.extract.masking import Masker
from tablefeed.extract.references import References
from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.registry import CONNECTORS
from tablefeed.pipeline.variables import with_overrides

MAX_NOTES = 20

T = TypeVar("T")
Secrets = Callable[[str, str], str]  # looks up a value by its kind, "secret" or "ssm", and its name


def extract(
    pipeline: Pipeline,
    batch: Batch,
    folder: Path,
    secrets: Secrets,
    deadline: float | None = None,
    skip: Collection[str] = (),
) -> Batch:
    """Fetches every remote source that is not in `skip` into `folder`. `deadline` is on `time.monotonic()`."""
    remotes = {name: s.remote for name, s in pipeline.sources.items() if s.remote and name not in skip}
    names = list(remotes)
    jobs = _plan_jobs(pipeline, batch, names, folder, secrets, deadline)
    fetched = dict(zip(names, _perform(jobs, lambda connector: connector.fetch()), strict=True))
    notes = [job.masker.mask(f"{job.name}: {note}") for job in jobs for note in _first_distinct(job.notes)]
    # An API always answers, so where there are file sources, only they show that the data is fresh.
    watched = [name for name in names if not remotes[name].always_answers] or names
    if pipeline.expect_every and names and not skip and not any(fetched[name].is_new for name in watched):
        notes.insert(0, NOTHING_NEW)
    return replace(
        batch,
        parts=[*batch.parts, *(part for each in fetched.values() for part in each.parts)],
        cursors=batch.cursors | {name: each.cursor for name, each in fetched.items() if each.cursor},
        partial=[*batch.partial, *(name for name, each in fetched.items() if each.partial)],
        notes=[*batch.notes, *notes],
    )


def probe(pipeline: Pipeline, name: str, folder: Path, secrets: Secrets, as_a_run: bool = False) -> Probe:
    """Lands an API's first page in `folder`, or lists a server's files. It refuses what a first run would.

    Only with `as_a_run` does it retry, and name the source in a failure.
    """
    source = pipeline.sources[name]
    if source.remote and not as_a_run:
        once = source.model_copy(update={str(source.kind): source.remote.model_copy(update={"retries": 0})})
        pipeline = pipeline.model_copy(update={"sources": pipeline.sources | {name: once}})
    (job,) = _plan_jobs(pipeline, Batch(pipeline.name, "check", None), [name], folder, secrets, None)
    return _perform([replace(job, is_named_in_errors=as_a_run)], lambda connector: connector.probe())[0]


def _plan_jobs(
    pipeline: Pipeline, batch: Batch, names: list[str], folder: Path, secrets: Secrets, deadline: float | None
) -> list[Job]:
    """One job for each named source. They share one masker, which knows all their secrets."""
    variables = with_overrides(pipeline.variables, batch.variables)
    variables["batch_time"] = batch.time or datetime.now(UTC).replace(microsecond=0)
    references = partial(References, cache(secrets), variables, Masker())
    folder.mkdir(parents=True, exist_ok=True)
    return [
        Job(pipeline, name, batch.cursors.get(name), folder, references(), Clock(deadline)) for name in names
    ]


def _perform(jobs: list[Job], action: Callable[[Connector], T]) -> list[T]:
    """Runs the action on every job's source at once. A failure names its source and holds no secret."""

    def act(job: Job, connector: Connector) -> T:
        with _naming_failures(job), whole_run.interrupting(job.clock.stop), job.clock.running():
            return action(connector)

    # Each source has a clock of its own, so that its failure is named before it stops the others.
    whole_run = Clock(None)
    try:
        return whole_run.together([partial(act, job, _connector(job)) for job in jobs], len(jobs))
    except TablefeedError as error:
        failure = type(error)(jobs[0].masker.mask(str(error)))
    raise failure  # raised outside `except`, so that no __context__ holds the unmasked text


def _first_distinct(notes: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(notes))
    left_out = len(distinct) - MAX_NOTES
    return distinct if left_out <= 0 else [*distinct[:MAX_NOTES], f"and {left_out:,} more notes."]


def _connector(job: Job) -> Connector:
    """Imports the source's connector only now. Building it resolves the source's references."""
    with _naming_failures(job):
        connector: Connector = resolve_name(CONNECTORS[str(job.source.kind)])(job, job.source.remote)
        return connector


@contextmanager
def _naming_failures(job: Job) -> Iterator[None]:
    """Names the source in every failure, and makes each one a TablefeedError, which `_perform` masks."""
    place = f"Source {job.name}: " if job.is_named_in_errors else ""
    try:
        yield
    except TablefeedError as error:
        raise type(error)(f"{place}{error}") from None
    except OutOfTime as stopped:
        if str(stopped):
            raise PassingError(f"{place}{stopped}. The run had no time left to try again.") from None
        raise RunError(
            f"{place}the run's time ended before it was fetched. "
            "Give the run more time, or fetch less in each run, such as with incremental."
        ) from None
    except Exception as error:
        raise RunError(f"{place}{type(error).__name__}: {job.masker.shown(str(error))}") from None
