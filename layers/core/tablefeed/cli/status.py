"""tablefeed status"""

import argparse
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from textwrap import indent
from typing import Any

from tablefeed.cli import options
from tablefeed.cli.deployment import stack_words
from tablefeed.cli.failures import RUNS_SEARCHED, has_files, open_failures
from tablefeed.cli.history import History, StackHistory, add_history, open_history, search
from tablefeed.cli.output import command_line, moment, say, show, show_json, table
from tablefeed.errors import UsageError
from tablefeed.extract.freshness import is_fresh
from tablefeed.pipeline.file import pipeline_files, read_pipeline
from tablefeed.report import Report

EXAMPLE = "tablefeed status --config-env prod"

RUNS_PLOTTED = 20
FAILURES_PRINTED = 3

_BARS = "▁▂▃▄▅▆▇█"
_SYMBOLS = {"failed": "x", "retrying": "?", "unknown": "?", "skipped": "·", "superseded": "·"}
_LEGEND = "Oldest run first. Bars are rows read; x failed, ? not settled, · skipped or superseded."
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


@dataclass(frozen=True)
class _State:
    pipeline: str
    expect_every: timedelta | None
    runs: list[Report]
    last_load: Report | None
    is_late: bool | None

    def to_json(self) -> dict[str, Any]:
        return {
            "pipeline": self.pipeline,
            "last_run": self.runs[0].to_json() if self.runs else None,
            "last_loaded_at": self.last_load and self.last_load.started_at.isoformat(),
            "expect_every": self.expect_every and self.expect_every.total_seconds(),
            "late": self.is_late,
            "recent": [{"status": r.status, "rows_read": r.rows_read} for r in self.runs[:RUNS_PLOTTED]],
            "failures": [run.to_json() for run in open_failures(self.runs)],
        }


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="PIPELINE", help="all by default")
    options.add_pipelines(parser)
    add_history(parser)


def main(arguments: argparse.Namespace) -> int:
    files = pipeline_files(arguments.pipelines)
    with open_history(arguments) as history:
        known = sorted({*files, *history.pipelines()})
        if unknown := [name for name in arguments.names if name not in known]:
            raise UsageError(f"There is no pipeline {unknown[0]}. Pipelines: {', '.join(known) or 'none'}.")
        states = [_state(history, name, files.get(name)) for name in arguments.names or known]
        dead_letters = history.dead_letters()
    if arguments.json:
        is_well = not dead_letters and not any(s.is_late or open_failures(s.runs) for s in states)
        result = {"dead_letters": dead_letters, "pipelines": [state.to_json() for state in states]}
        show_json({"status": "ok" if is_well else "attention", "error": None, **result})
        return 0
    header = ("pipeline", "last run", "status", "read", "last load", "freshness", "recent runs")
    show(table(header, map(_row, states), width=64))
    show(f"\n{_LEGEND}")
    for state in states:
        _show_failures(state, arguments, on_stack=isinstance(history, StackHistory))
    if dead_letters:
        show(f"\nEvents in the dead-letter queue: {dead_letters:,}. Mend the cause, then redrive the queue.")
    return 0


def _state(history: History, name: str, file: Path | None) -> _State:
    expect_every = None
    try:
        expect_every = read_pipeline(file).expect_every if file else None
    except UsageError as error:  # a broken pipeline file must not hide the runs
        say(f"note: the freshness of {name} is unknown. {error}")
    runs = history.runs(name, RUNS_SEARCHED)
    loads = list(filter(_has_loaded, runs))
    if not loads and len(runs) == RUNS_SEARCHED:
        loads = search(history, name, _has_loaded, limit=1)
    is_late = _is_late(history, runs, expect_every) if expect_every is not None and runs else None
    return _State(name, expect_every, runs, loads[0] if loads else None, is_late)


def _is_late(history: History, runs: list[Report], expect_every: timedelta) -> bool:
    """Reads back until the runs cover `expect_every`, since a frequent schedule has many with no new data."""
    limit = RUNS_SEARCHED
    while not any(is_fresh(run) and _age(run) <= expect_every for run in runs):
        if len(runs) < limit or _age(runs[-1]) > expect_every:
            return True
        limit *= 4
        runs = history.runs(runs[0].pipeline, limit)
    return False


def _has_loaded(run: Report) -> bool:
    return run.status == "loaded"


def _age(run: Report) -> timedelta:
    return datetime.now(UTC) - run.started_at


def _span(length: timedelta) -> str:
    seconds = max(int(length.total_seconds()), 0)
    return next((f"{seconds // size} {unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds} s")


def _row(state: _State) -> list[object]:
    if not state.runs:
        return [state.pipeline, "never", *[None] * 5]
    last = state.runs[0]
    loaded = f"{_span(_age(state.last_load))} ago" if state.last_load else "none"
    freshness = state.expect_every and f"{'LATE' if state.is_late else 'fresh'} ({_span(state.expect_every)})"
    bars = plot(state.runs[:RUNS_PLOTTED][::-1])
    return [state.pipeline, f"{_span(_age(last))} ago", last.status, last.rows_read, loaded, freshness, bars]


def plot(runs: list[Report]) -> str:
    most = max((run.rows_read for run in runs if _has_loaded(run)), default=0) or 1
    return "".join(
        _SYMBOLS.get(run.status) or _BARS[run.rows_read * (len(_BARS) - 1) // most] for run in runs
    )


def _show_failures(state: _State, arguments: argparse.Namespace, on_stack: bool) -> None:
    failures = open_failures(state.runs)
    # A database's URL is never repeated, since it may hold a password.
    where = [*stack_words(arguments), *["--local"] * arguments.local]
    for run in failures[:FAILURES_PRINTED]:
        show(f"\n{run.pipeline}: batch {run.batch}, {run.status} at {moment(run.started_at)} UTC")
        show(indent(run.error or "", "  "))
        steps = [("rejects", run.batch)] if run.rows_rejected else []
        if on_stack and run.status == "failed" and has_files(run):
            steps += [(command, run.batch) for command in ("download", "reload", "skip")]
        elif on_stack and run.status == "failed":
            steps.append(("trigger", run.pipeline))
        for step in steps:
            show(f"    {command_line(*step, *where)}")
    if older := failures[FAILURES_PRINTED:]:
        listing = command_line("runs", state.pipeline, "--status", "failed", *where)
        show(f"\n{state.pipeline}: {len(older)} more. See  {listing}")
