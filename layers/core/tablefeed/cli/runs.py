"""tablefeed runs"""

import argparse
from typing import get_args

from tablefeed.cli import options
from tablefeed.cli.history import add_history, open_history, runs_of, search
from tablefeed.cli.output import counts_table, moment, show, show_json, table
from tablefeed.report import Report, Status

EXAMPLE = "tablefeed runs courses --status failed --config-env prod"

_LOGGED = [status for status in get_args(Status) if status != "would load"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="PIPELINE_OR_BATCH", help="all pipelines by default")
    parser.add_argument("--status", choices=_LOGGED, help="only the runs that ended so")
    options.add_count(parser, "--limit", 20, "runs")
    add_history(parser)


def main(arguments: argparse.Namespace) -> int:
    runs: list[Report] = []
    with open_history(arguments) as history:
        for name in [arguments.name] if arguments.name else history.pipelines():
            if arguments.status:
                runs += search(history, name, lambda run: run.status == arguments.status, arguments.limit)
            else:
                runs += runs_of(history, name, arguments.limit)
    runs = sorted(runs, key=lambda run: run.started_at, reverse=True)[: arguments.limit]
    if arguments.json:
        show_json({"status": "ok", "error": None, "runs": [run.to_json() for run in runs]})
    elif not runs:
        show("No runs.")
    elif runs[0].batch == arguments.name:
        show("\n\n".join(map(_in_full, runs)))
    else:
        header = ("started (UTC)", "pipeline", "status", "read", "rejected", "took", "batch")
        show(table(header, map(_row, runs), width=120))
    return 0


def _row(run: Report) -> tuple[object, ...]:
    counts = (run.rows_read, run.rows_rejected)
    return moment(run.started_at), run.pipeline, run.status, *counts, f"{run.seconds:.1f} s", run.batch


def _in_full(run: Report) -> str:
    lines = [f"{moment(run.started_at)} UTC  {run.pipeline}  {run.status} in {run.seconds:.1f} s"]
    lines += [counts_table(run)] if run.destinations else []
    details = [f"note: {note}" for note in run.notes] + [f"wrote {file}" for file in run.files]
    return "\n".join(lines + [f"  {line}" for line in details + (run.error or "").splitlines()])
