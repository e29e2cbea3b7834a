"""Reads delimited text into cells."""

import mmap
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import ANY_FAMILY, Cells, Field, trimmed
from tablefeed.cells.places import Origin, texts_at
from tablefeed.formats.csv.dialect import Dialect, find_dialect
from tablefeed.formats.csv.normalized import NormalizedFile
from tablefeed.formats.file import File
from tablefeed.limits import MB
from tablefeed.sql import literal
from tablefeed.table_detection.footer import refuse_second_table, settle_footer, split_tail, tail_rows
from tablefeed.table_detection.layout import Layout, filler_test, find_layout
from tablefeed.table_detection.row_shape import set_apart


def read_delimited(file: File, context: ReadContext) -> Cells:
    with file.path.open("rb") as handle, mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ) as data:
        dialect = find_dialect(data, context, file.name)
        layout = find_layout(dialect.head, context, file.name)
        tokenizer = dialect.tokenizer(file.name)
        texts = partial(texts_at, file.path, tokenizer.is_whole_row)

        def check_gaps(blank_lines: Sequence[int]) -> None:
            lines = sorted({line + 1 for line in blank_lines if line < last_line} - set(blank_lines))
            for line, text in zip(lines, texts(lines), strict=True):
                refuse_second_table(tokenizer.row_at(text.encode(), 0, line), layout, context, file.name)

        with closing(
            NormalizedFile(data, file, Origin(file.name, texts, check_gaps), dialect, layout, context)
        ) as normalized:
            last_rows = normalized.scan(_start_of_tail(data, dialect, tail_rows(context)))
            tail = split_tail(last_rows, layout, context, file.name)
            last_line = tail.data[-1].line if tail.data else 0
            if any(set_apart(layout.body)) or all(
                row.line - 1 not in normalized.blank_lines for row in layout.body[1:2]
            ):
                check_gaps(normalized.blank_lines)  # skipped when the file is double-spaced
            sample = normalized.finish(tail.data)
        empty_is_null = _quotes_everything(data, dialect, layout)
    if normalized.has_formulas:
        context.notes.append(f'{file.name}: a value written as ="007", for a spreadsheet, was read as 007.')

    def relation(path: Path, has_header: bool) -> str:
        columns = ", ".join(f"c{position}: 'varchar'" for position in range(layout.width))
        longest = normalized.longest_row + MB
        return (
            f"read_csv({literal(str(path))}, auto_detect = false, columns = {{{columns}}}, header = {has_header}, "
            f"delim = {literal(dialect.delimiter)}, new_line = '{repr(dialect.line_end)[1:-1]}', quote = '\"', "
            f"escape = '\"', allow_quoted_nulls = false, max_line_size = {longest}, buffer_size = {2 * longest}, "
            # Each thread guesses where a row starts, and a quoted line break can fool it.
            f"parallel = {not normalized.has_multiline_rows})"
        )

    fields = [
        _field(name, header, position, context, normalized, empty_is_null)
        for name, (position, header) in zip(layout.names, layout.headers.items(), strict=True)
    ]
    cells = Cells(
        file.name,
        fields,
        relation(normalized.path, normalized.starts_with_header),
        normalized.rows,
        sample=relation(sample, has_header=False) if sample else None,
        places=normalized.places,
        filler=filler_test({f"c{position}": header for position, header in layout.headers.items()}),
        faulty_rows=normalized.faulty_rows,
        first_total_line=normalized.first_total_line,
        delimiter=dialect.delimiter,
        positional=not layout.has_header,
        findings={"delimiter": dialect.delimiter, **layout.findings},
    )
    cells.findings |= {"escape": dialect.escape} if dialect.escape != "double" else {}
    settle_footer(cells, tail, layout, context, normalized.pads_blank_rows)
    return cells


def _field(
    name: str, header: str, position: int, context: ReadContext, file: NormalizedFile, empty_is_null: bool
) -> Field:
    cell = f"c{position}"
    # DuckDB gives '' only for a quoted "". A value of spaces alone was unquoted, and becomes NULL.
    text = trimmed(cell, file.has_tabs, keep_empty=not empty_is_null)
    if file.has_guards or file.has_formulas:
        text = f"replace({text}, chr(0), '')" if file.has_guards else text
        text = f"""regexp_replace({text}, '^="([^"]*)"$', '\\1')""" if file.has_formulas else text
        return Field(name, header, context.without_nulls(text), infers=ANY_FAMILY)
    bare = context.without_nulls(trimmed(cell, file.has_tabs))
    untrimmed = None if file.sample_is_padded else context.without_nulls(cell)
    return Field(name, header, context.without_nulls(text), bare, untrimmed, infers=ANY_FAMILY)


def _quotes_everything(data: mmap.mmap, dialect: Dialect, layout: Layout) -> bool:
    """Whether every field is quoted. Such a writer can only write NULL as "", so "" is then read as NULL."""
    unquoted = [row for row in layout.body if not row.quoted >= layout.headers.keys()]
    if len(unquoted) == len(layout.body) or any(row.filled > 1 for row in unquoted):
        return False
    separator = re.escape(dialect.delimiter)
    ends = f"[{separator}\r\n]" if layout.width == len(layout.headers) else separator
    unquoted_empty = re.compile(f'"(?:{separator}{ends}|[\r\n]+{separator}+")'.encode())
    for start in range(layout.body[0].start, len(data), 4 * MB):
        if unquoted_empty.search(data[start : start + 4 * MB + 16]):
            return False
        data.madvise(mmap.MADV_DONTNEED)
    return True


def _start_of_tail(data: mmap.mmap, dialect: Dialect, lines: int) -> int:
    """Where the last `lines` lines with anything in them begin."""
    end, blank = len(data), f' \t\r\n"{dialect.delimiter}'.encode()
    while end and not (content := data[max(end - MB, 0) : end].rstrip(blank)):
        end = max(end - MB, 0)
    end = max(end - MB, 0) + len(content) if end else 0
    for _ in range(2 * lines):  # twice, for files with a blank line after each row
        end = max(data.rfind(dialect.line_end[-1].encode(), 0, end), 0)
    return end and end + 1
