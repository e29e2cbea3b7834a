"""Reads a sheet of an xlsx workbook into cells."""

from collections import deque
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import chain, islice
from typing import Any

from python_calamine import CalamineSheet, CellError

from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_python import text_chunk
from tablefeed.cells.model import ANY_FAMILY, Cells, Field, markless
from tablefeed.cells.places import Origin, Places
from tablefeed.cells.table import CHUNK_CELLS, CellTable
from tablefeed.formats.file import File
from tablefeed.formats.xlsx.sheets import open_sheet
from tablefeed.sql import literal
from tablefeed.table_detection.footer import refuse_second_table, settle_footer, split_tail, tail_rows
from tablefeed.table_detection.layout import HEAD_ROWS, Layout, filler_test, find_layout
from tablefeed.table_detection.row_shape import Row

_Line = tuple[Row, list[Any]]  # a row as text, and its cells as the sheet holds them

_ERROR, _NUMBER = "\0e", "\0n"  # prefixes that tag a cell's text as an error or a number


def read_workbook(file: File, context: ReadContext) -> Cells:
    sheet, rows = open_sheet(file, context)
    lines = _lines(_unmerged(sheet, rows), context)
    head = list(islice(lines, HEAD_ROWS))
    layout = find_layout([row for row, _ in head], context, file.name)
    table = _SheetTable(file.name, layout, context)
    held_back: deque[_Line] = deque()
    for line in chain(head[len(layout.above) :], lines):
        held_back.append(line)
        if len(held_back) > tail_rows(context):
            table.add(*held_back.popleft())
    tail = split_tail([row for row, _ in held_back], layout, context, file.name)
    for row, values in islice(held_back, len(tail.data)):
        table.add(row, values)
    cells = table.cells()
    cells.findings = {"sheet": sheet.name, **layout.findings}
    settle_footer(cells, tail, layout, context, pads_blank_rows=True)
    return cells


def _unmerged(sheet: CalamineSheet, rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """Copies a merged label or date into each row it spans. A number stays in the first, so sums count it once."""
    left = sheet.start[1] if sheet.start else 0
    spans: dict[int, list[tuple[int, int]]] = {}
    for (start, column), (end, _) in sheet.merged_cell_ranges or []:
        spans.setdefault(start, []).append((column - left, end))
    open_spans: dict[int, tuple[Any, int]] = {}
    for number, values in enumerate(rows):
        for column, (value, end) in open_spans.items():
            if number <= end and not isinstance(value, int | float):
                values[column] = value
        open_spans |= {c: (values[c], end) for c, end in spans.get(number, ()) if 0 <= c < len(values)}
        yield values


def _lines(rows: Iterator[list[Any]], context: ReadContext) -> Iterator[_Line]:
    for line, values in enumerate(rows, 1):
        cells = [value.strip(" \t") if type(value) is str else _as_text(value) for value in values]
        if line > (context.settings.skip or 0) and any(cells):
            yield Row(line, cells, text=",".join(cells)), values


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        # A spreadsheet shows 15 digits, so there 0.1 + 0.2 is 0.3. A value that needs more keeps them all.
        if value.is_integer() and abs(value) < 1e18:
            return str(int(value))
        return short if (short := f"{value:.15g}") == f"{value:.12g}" else repr(value)
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, timedelta):
        minutes, rest = divmod(abs(value), timedelta(minutes=1))
        seconds = time(second=rest.seconds, microsecond=rest.microseconds).isoformat()[5:]
        return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}{seconds}"
    return str(value).lower() if isinstance(value, bool) else str(value)


class _SheetTable:
    def __init__(self, name: str, layout: Layout, context: ReadContext) -> None:
        self._name, self._layout, self._context = name, layout, context
        self._table = CellTable(context.engine)
        self._places, self._origin = Places(), Origin(name)
        self._types: list[set[type]] = [set() for _ in layout.headers]
        self._unnamed = [position for position in range(layout.width) if position not in layout.headers]
        self._chunk: list[_Line] = []
        self._faulty_rows = layout.faulty_rows
        self._last_line = layout.body[0].line if layout.body else 0

    def add(self, row: Row, values: list[Any]) -> None:
        if row.line > self._last_line + 1:
            refuse_second_table(row, self._layout, self._context, self._name)
        self._last_line = row.line
        if any(row.cells[position] for position in self._unnamed):
            self._context.reject_row(
                self._name, row.line, "too many fields: a value under no header", row.text
            )
            self._faulty_rows += 1
            return
        self._places.mark(self._table.rows + len(self._chunk), self._origin, row.line)
        self._chunk.append((row, values))
        if len(self._chunk) * len(self._types) >= CHUNK_CELLS:
            self._flush()

    def _flush(self) -> None:
        columns = []
        for position, types in zip(self._layout.headers, self._types, strict=True):
            pairs = [
                (text := row.cells[position], CellError if "\0" in text else type(values[position]))
                for row, values in self._chunk
            ]
            types |= {kind for text, kind in pairs if text}
            columns.append(text_chunk([_cell(text, kind) for text, kind in pairs]))
        self._table.append(columns)
        self._chunk = []

    def cells(self) -> Cells:
        self._flush()
        headers = {f"c{index}": header for index, header in enumerate(self._layout.headers.values())}
        columns = zip(self._layout.names, headers.items(), self._types, strict=True)
        fields = [_field(name, header, cell, types, self._context) for name, (cell, header), types in columns]
        return Cells(
            self._name,
            fields,
            self._table.finish(),
            self._table.rows,
            places=self._places,
            filler=filler_test(headers),
            faulty_rows=self._faulty_rows,
            delimiter="\t",  # in numbers stored as text, the decimal mark is as uncertain as in a tab file
            positional=not self._layout.has_header,
        )


def _cell(text: str, kind: type) -> str | None:
    if kind is CellError:
        return _ERROR + text
    return _NUMBER + text if kind is float else text or None


def _field(name: str, header: str, cell: str, types: set[type], context: ReadContext) -> Field:
    is_error, is_number = (f"prefix({cell}, {literal(tag)})" for tag in (_ERROR, _NUMBER))
    untagged = f"substr({cell}, 3)"
    text = context.without_nulls(f"case when {is_number} then {untagged} when not {is_error} then {cell} end")
    error = context.without_nulls(f"case when {is_error} then {untagged} end")
    is_mixed = types >= {float, str}
    return Field(
        name,
        header,
        text,
        f"if({is_number}, {markless(text)}, {text})" if is_mixed else text,
        flaw=f"case when {error} is not null then 'a spreadsheet error' end" if CellError in types else None,
        shown=error,
        infers=ANY_FAMILY,
        plain_numbers=bool(types & {int, float}) and str not in types,
        mixed_numbers=is_mixed,
        real_dates=any(issubclass(kind, date | time) for kind in types),
    )
