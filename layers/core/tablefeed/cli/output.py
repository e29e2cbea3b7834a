"""What the command line prints. Text from data never reaches the terminal as a control code."""

import json
import re
import shlex
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TextIO

from tablefeed.report import Reject, Report

CELL_WIDTH = 40
REJECTS_PRINTED = 10

_CONTROL = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def without_controls(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    printable = without_controls(text).encode(encoding, "backslashreplace").decode(encoding)
    print(printable, file=stream, flush=True)


def say(text: str) -> None:
    """Prints progress, notes and errors to standard error."""
    _write(text, sys.stderr)


def show(text: str = "") -> None:
    """Prints results to standard output."""
    _write(text, sys.stdout)


def show_json(result: object) -> None:
    print(json.dumps(result, default=str))


def without_rows(status: str, error: str | None) -> dict[str, object]:
    """The keys that `--json` always prints, for a command that has no run to report."""
    return {"status": status, "rows_read": 0, "rows_rejected": 0, "error": error, "rejects": []}


def command_line(*words: str) -> str:
    """A tablefeed command, quoted so that it can be pasted into a shell."""
    return shlex.join(["tablefeed", *words])


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], width: int = CELL_WIDTH) -> str:
    """Lays out a table. Columns of integers are aligned right, and the others left."""
    rows = list(rows)
    to_right = [any(type(row[i]) is int for row in rows) for i in range(len(header))]
    lines = [[_cell(value, width) for value in row] for row in (header, *rows)]
    widths = [max(_width(line[i]) for line in lines) for i in range(len(header))]

    def padded(text: str, position: int) -> str:
        padding = " " * (widths[position] - _width(text))
        return padding + text if to_right[position] else text + padding

    return "\n".join(
        "  " + "  ".join(padded(text, i) for i, text in enumerate(line)).rstrip() for line in lines
    )


def _cell(value: object, width: int) -> str:
    text = "" if value is None else f"{value:,}" if type(value) is int else str(value)
    text = without_controls(text).replace("\n", r"\n")  # escape first, since that changes the length
    return text if len(text) <= width else text[: width - 1] + "…"


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def rejects_table(rejects: Sequence[Reject]) -> str:
    rows = [(r.file or r.source, r.line, r.column, r.value if r.column else r.row, r.reason) for r in rejects]
    return table(("file", "line", "column", "value", "reason"), rows, width=100)


def reasons_table(report: Report) -> str:
    return table(("rejected", "reason"), [(n, reason) for reason, n in report.reject_reasons.items()], 200)


def counts_table(report: Report) -> str:
    names = ["read", "new", "changed", "unchanged", "rejected"]
    names += [name for name in ("repeated", "deleted") if any(getattr(d, name) for d in report.destinations)]
    rows = [[*(getattr(d, name) for name in names), d.destination] for d in report.destinations]
    return table([*names, "table"], rows, width=100)


def show_report(report: Report, as_json: bool) -> int:
    """Prints a run's report, and returns the exit status."""
    for note in report.notes:
        say(f"note: {note}")
    if report.rows_rejected:
        say(reasons_table(report))
        say(rejects_table(report.rejects[:REJECTS_PRINTED]))
        if report.rejects_location:
            say(f"The rejected rows are in {report.rejects_location}.")
    if report.error:
        say(report.error)
    if as_json:
        show_json(report.to_json())
    else:
        show(f"{report.pipeline}  {report.status} in {report.seconds:.1f} s")
        if report.destinations:
            show(counts_table(report))
    return exit_status(report)


def exit_status(report: Report) -> int:
    if report.status == "unknown" or report.unpublished:
        return 3
    return 1 if report.status in ("failed", "retrying") else 0


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """Yields a progress callback on a terminal. The bar appears only for more than one block of rows."""
    if not sys.stderr.isatty():
        yield None
        return
    with ExitStack() as stack:
        updates: list[Callable[[int, int | None], None]] = []

        def advance(sent: int, total: int | None) -> None:
            if not updates and sent and sent != total:
                from rich.console import Console
                from rich.markup import escape
                from rich.progress import MofNCompleteColumn, Progress

                columns = (*Progress.get_default_columns(), MofNCompleteColumn())
                bar = Progress(*columns, console=Console(stderr=True), transient=True)
                task = stack.enter_context(bar).add_task(escape(name))
                updates.append(lambda sent, total: bar.update(task, completed=sent, total=total))
            for update in updates:
                update(sent, total)

        yield advance
