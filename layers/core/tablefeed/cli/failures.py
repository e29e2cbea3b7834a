"""Finds the failed batches that still need an operator's attention."""

from collections.abc import Sequence

from tablefeed.aws import keys
from tablefeed.aws.bucket import Address
from tablefeed.cli.history import LOOK_BACK, History, runs_of
from tablefeed.errors import UsageError
from tablefeed.report import Report

RUNS_SEARCHED = LOOK_BACK[1]

_SETTLED = ("loaded", "superseded", "skipped")


def has_files(report: Report) -> bool:
    """Whether the bucket has the batch's files. A failed or skipped extract, or a local run, has none."""
    empty = (keys.manifests(report.pipeline, outcome) for outcome in ("failed", "skipped"))
    key = Address.parse(report.batch_location or "").key
    return bool(key) and not key.startswith(tuple(empty))


def open_failures(runs: Sequence[Report]) -> list[Report]:
    """The last run of each failed batch that still needs attention. `runs` and the result are newest first.

    A batch with files stays open until it is reloaded or skipped, since a later one may not hold its rows. Of
    the batches without files, only the newest is listed, and only until the pipeline loads again.
    """
    closed = {run.batch for run in runs if run.status in _SETTLED and not run.unfinished}
    found: dict[str, Report] = {}
    is_overtaken = False
    for run in runs:
        if run.batch not in closed and (has_files(run) or not is_overtaken):
            found.setdefault(run.batch, run)
            is_overtaken |= not has_files(run)
        is_overtaken |= run.status == "loaded"
    return list(found.values())


def chosen_batch(history: History, name: str) -> Report:
    """The last run of the named batch, or of a pipeline's one failed batch."""
    runs = runs_of(history, name, RUNS_SEARCHED)
    if runs[0].batch == name:
        return runs[0]
    failed = [run for run in open_failures(runs) if has_files(run)]
    if len(failed) == 1:
        return failed[0]
    if failed:
        batches = "".join(f"\n  {run.batch}" for run in reversed(failed))
        raise UsageError(
            f"{name} has {len(failed)} failed batches. Name one of these, oldest first:{batches}"
        )
    raise UsageError(f"{name} has no failed batch with files. Name a batch from  tablefeed runs {name}")


def require_files(report: Report) -> None:
    if not has_files(report):
        raise UsageError(
            f"The batch {report.batch} has no files, because nothing was fetched. "
            f"Fetch again with  tablefeed trigger {report.pipeline}"
        )
