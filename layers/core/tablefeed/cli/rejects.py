"""tablefeed rejects"""

import argparse
import csv
import heapq
import re
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path

from tablefeed.cli import options
from tablefeed.cli.history import History, add_history, open_history, search
from tablefeed.cli.output import moment, reasons_table, rejects_table, say, show, show_json, without_controls
from tablefeed.errors import UsageError
from tablefeed.report import REJECTS_SHOWN, Reject, Report

EXAMPLE = "tablefeed rejects customers --csv rejects.csv"

# Matches where a formula could start. A spreadsheet that splits at semicolons ignores the quotes
# around a field, so a cell can also start after each semicolon and line break.
_FORMULA = re.compile(r"""(?:^|(?<=[;\n]))(?=(?:[^\S\n]|")*+[=+\-@＝＋－＠])""")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="PIPELINE_OR_BATCH", help="its newest run with rejects is shown")
    options.add_count(parser, "--limit", REJECTS_SHOWN, "how many to print")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write them all, safe for a spreadsheet")
    add_history(parser)


def main(arguments: argparse.Namespace) -> int:
    with open_history(arguments) as history:
        run = next(iter(search(history, arguments.name, lambda run: run.rows_rejected, limit=1)), None)
        if arguments.csv:
            written = _write_csv(history.rejects(run) if run else [], arguments.csv)
            if run and written < run.rows_rejected:
                say(f"note: only {written:,} of the {run.rows_rejected:,} rejected rows were kept.")
        first = _first(history, run, arguments.limit) if run else []
    if arguments.json:
        result = {name: getattr(run, name, None) for name in ("pipeline", "batch", "run")}
        result |= {name: getattr(run, name, 0) for name in ("rows_read", "rows_rejected")}
        result |= {"reject_reasons": run.reject_reasons if run else {}, "rejects": list(map(asdict, first))}
        show_json({"status": "ok", "error": None, **result, "csv": arguments.csv})
    elif run is None:
        show(f"No recent run of {arguments.name} has rejects.")
    else:
        show(f"{run.pipeline}: batch {run.batch}, {run.status} at {moment(run.started_at)} UTC")
        show(f"{run.rows_rejected:,} of {run.rows_read:,} rows rejected\n{reasons_table(run)}\n")
        show(f"Wrote {arguments.csv}." if arguments.csv else rejects_table(first))
        if not arguments.csv and len(first) < run.rows_rejected:
            show(f"These are the first {len(first):,}. For the others, add  --csv FILE")
    return 0


def _first(history: History, run: Report, limit: int) -> list[Reject]:
    if limit <= len(run.rejects) or run.rows_rejected <= len(run.rejects):
        return run.rejects[:limit]
    return heapq.nsmallest(limit, history.rejects(run), key=lambda r: (r.file or "", r.line or 0))


def _write_csv(rejects: Iterable[Reject], path: Path) -> int:
    count = 0
    try:
        with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM to read UTF-8
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow(field.name for field in fields(Reject))
            for reject in rejects:
                writer.writerow(map(_safe_cell, vars(reject).values()))
                count += 1
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}. Give --csv another place.") from None
    return count


def _safe_cell(value: object) -> str:
    return "" if value is None else _FORMULA.sub("'", without_controls(str(value)))
