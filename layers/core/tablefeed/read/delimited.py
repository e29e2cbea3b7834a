"""Reads delimited text into cells."""

import mmap
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

from tablefeed.read.cells import ANY_FAMILY, Cells, Field, Origin, Reader, trimmed
from tablefeed.read.dialect import Dialect, find_dialect
from tablefeed.read.engine import literal
from tablefeed.read.limits import MB
from tablefeed.read.plain import PlainFile
from tablefeed.read.unwrap import File
from tablefeed.table_detection.footer import refuse_second_table, settle_footer, split_tail, tail_rows
from tablefeed.table_detection.layout import Layout, find_layout
from tablefeed.table_detection.row_shape import set_apart


def read_delimited(file: File, reader: Reader) -> Cells:
    with file.path.open("rb") as handle, mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ) as data:
        dialect = find_dialect(data, reader, file.name)
        layout = find_layout(dialect.head, reader, file.name)
        tokenizer = dialect.tokenizer(file.name)
        texts = partial(texts_at, file.path, tokenizer.is_whole_row)

        def check_gaps(blank_lines: Sequence[int]) -> None:
            lines = sorted({line + 1 for line in blank_lines if line < last_line} - set(blank_lines))
            for line, text in zip(lines, texts(lines), strict=True):
                refuse_second_table(tokenizer.row_at(text.encode(), 0, line), layout, reader, file.name)

        with closing(
            PlainFile(data, file, Origin(file.name, texts, check_gaps), dialect, layout, reader)
        ) as plain:
            last_rows = plain.scan(_start_of_tail(data, dialect, tail_rows(reader)))
            tail = split_tail(last_rows, layout, reader, file.name)
            last_line = tail.data[-1].line if tail.data else 0
            if any(set_apart(layout.body)) or all(
                row.line - 1 not in plain.blank_lines for row in layout.body[1:2]
            ):
                check_gaps(plain.blank_lines)  # unless a blank line follows every row
            sample = plain.finish(tail.data)
        empty_is_null = _quotes_everything(data, dialect, layout)
    if plain.has_formulas:
        reader.notes.append(f'{file.name}: a value written as ="007", for a spreadsheet, was read as 007.')

    def relation(path: Path, has_header: bool) -> str:
        columns = ", ".join(f"c{position}: 'varchar'" for position in range(layout.width))
        longest = plain.longest_row + MB
        return (
            f"read_csv({literal(str(path))}, auto_detect = false, columns = {{{columns}}}, header = {has_header}, "
            f"delim = {literal(dialect.delimiter)}, new_line = '{repr(dialect.line_end)[1:-1]}', quote = '\"', "
            f"escape = '\"', allow_quoted_nulls = false, max_line_size = {longest}, buffer_size = {2 * longest}, "
            # Each thread guesses where a row starts, and a quoted line break can fool it.
            f"parallel = {not plain.has_multiline_rows})"
        )

    fields = [
        _field(name, header, position, reader, plain, empty_is_null)
        for name, (position, header) in zip(layout.names, layout.headers.items(), strict=True)
    ]
    cells = Cells(
        file.name,
        fields,
        relation(plain.path, plain.starts_with_header),
        plain.rows,
        sample=relation(sample, has_header=False) if sample else None,
        places=plain.places,
        filler=filler_test({f"c{position}": header for position, header in layout.headers.items()}),
        faulty_rows=plain.faulty_rows,
        first_total_line=plain.first_total_line,
        delimiter=dialect.delimiter,
        positional=not layout.has_header,
        findings={"delimiter": dialect.delimiter, **layout.findings},
    )
    cells.findings |= {"escape": dialect.escape} if dialect.escape != "double" else {}
    settle_footer(cells, tail, layout, reader, plain.pads_blank_rows)
    return cells


def filler_test(headers: dict[str, str]) -> str:
    """SQL that is true for a row of bare separators, or for the header again, as in joined exports."""
    if len(headers) == 1:
        return "false"
    cells = ", ".join(headers)
    # Each test is led by a cheap one on a single column, which settles nearly every row.
    lead = max(headers, key=lambda cell: bool(headers[cell]))
    test = f"when {lead} is null or {lead} < '!' and trim({lead}) = '' then trim(concat({cells}), ' \t') = ''"
    if headers[lead]:
        found = f"list_transform([{cells}], lambda c: trim(coalesce(c, ''), ' \t\ufeff'))"
        names = ", ".join(map(literal, headers.values()))
        test += f" when contains({lead}, {literal(headers[lead])}) then {found} = [{names}]"
    return f"case {test} else false end"


def _field(
    name: str, header: str, position: int, reader: Reader, plain: PlainFile, empty_is_null: bool
) -> Field:
    cell = f"c{position}"
    # DuckDB gives '' only for "", so a value that trims to nothing was unquoted.
    text = trimmed(cell, plain.has_tabs, keep_empty=not empty_is_null)
    if plain.has_shields or plain.has_formulas:
        text = f"replace({text}, chr(0), '')" if plain.has_shields else text
        text = f"""regexp_replace({text}, '^="([^"]*)"$', '\\1')""" if plain.has_formulas else text
        return Field(name, header, reader.without_nulls(text), infers=ANY_FAMILY)
    bare = reader.without_nulls(trimmed(cell, plain.has_tabs))
    hopeful = None if plain.sample_is_padded else reader.without_nulls(cell)
    return Field(name, header, reader.without_nulls(text), bare, hopeful, infers=ANY_FAMILY)


def _quotes_everything(data: mmap.mmap, dialect: Dialect, layout: Layout) -> bool:
    """A writer that quotes every field has no way to write NULL but "", so there it is not an empty text."""
    if not layout.body or not all(
        row.quoted >= layout.headers.keys() for row in layout.body if row.filled > 1
    ):
        return False
    if not any(row.quoted >= layout.headers.keys() for row in layout.body):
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


def texts_at(path: Path, is_whole: Callable[[str], bool], lines: Sequence[int]) -> Iterator[str]:
    """The rows that start on these lines, as the file has them."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        done = 0
        for line in lines:
            parts = [next(islice(file, line - done - 1, None), "")]
            # Only a line with an odd number of quotes is likely to end a long row, and looking takes time.
            while (len(parts) > 100 and not parts[-1].count('"') % 2) or not is_whole("".join(parts)):
                if not (more := next(file, "")):
                    break
                parts.append(more)
            text, done = "".join(parts), line + len(parts) - 1
            yield text.rstrip("\r\n")
