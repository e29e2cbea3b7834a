"""Prepares the file that DuckDB reads: the original if all its rows are regular, or else a corrected copy."""

import mmap
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import SAMPLE_ROWS
from tablefeed.cells.places import Origin, Places
from tablefeed.decode.text import wrong_encoding
from tablefeed.errors import RunError
from tablefeed.formats.csv.dialect import Dialect
from tablefeed.formats.csv.grammar import RowGrammar
from tablefeed.formats.csv.tokenizer import LINE, count_lines
from tablefeed.formats.file import File
from tablefeed.limits import MAX_ROW_BYTES, MB, row_too_long
from tablefeed.table_detection.layout import Layout
from tablefeed.table_detection.row_shape import Row, typed_columns

# Put around a quoted value so that trimming keeps its spaces. No data has it: rows with NUL are rejected.
GUARD = "\0"
BLOCK_BYTES = 2 * MB
SMALL_BLOCK_BYTES = 16 * 1024
_BLANKS_NAMED = 1000
_TOTAL_LINE = re.compile(rb'\n"?(?i:(?:grand |sub-?)?total)\b')


class NormalizedFile:
    def __init__(
        self,
        data: mmap.mmap,
        file: File,
        origin: Origin,
        dialect: Dialect,
        layout: Layout,
        context: ReadContext,
    ) -> None:
        self._data, self._file, self._origin = data, file, origin
        self._dialect, self._layout, self._context = dialect, layout, context
        self._tokenizer = dialect.tokenizer(file.name)
        self._grammar = RowGrammar(dialect, layout.width, layout.headers)
        self._header = layout.above[0] if len(layout.above) == 1 and layout.has_header else None
        first = layout.above[-1] if layout.above else None
        self._at = first.end if first else dialect.head[0].start
        self._line = first.line + first.lines if first else dialect.head[0].line
        self._copy_path = context.engine.new_path()
        self._copy = self._copy_path.open("wb")
        self._uncopied = (self._at, self._at)  # original bytes that are yet to be copied
        self._sample: list[bytes] = []
        edge = re.escape(dialect.delimiter)
        self._padding = re.compile(rf'(?:^|{edge})(?:[^\S{edge}]|""(?:{edge}|$))|[^\S{edge}](?:{edge}|$)')
        self._formula = re.compile(rf'(?:^|[{edge}\r\n]) ?"?="'.encode())
        self.blank_lines: list[int] = []  # at most _BLANKS_NAMED
        self.pads_blank_rows = False  # blank rows hold separators, as a spreadsheet writes them
        self._blanks = 0
        self.places = Places()
        self.rows = 0
        self.faulty_rows = layout.faulty_rows
        self.has_multiline_rows = False
        self.has_formulas = False
        self.longest_row = 0
        # In a first column of numbers or dates, the word "total" is rejected anyway.
        self._may_have_totals = 0 not in typed_columns(layout.body)
        self.first_total_line: int | None = None
        self._has_quotes = False
        self.has_guards = False
        self.has_tabs = False  # in the rows that were not rewritten
        self.sample_is_padded = False
        self.path = file.path
        self.starts_with_header = False

    def scan(self, stop: int) -> list[Row]:
        """Processes the rows that start before `stop`, and returns the rest, which may hold a footer."""
        share = SAMPLE_ROWS // (2 + stop // BLOCK_BYTES) + 1
        for start, end, count in self._checked_blocks(stop):
            self._look_for_total(end)
            self._take_sample(share if self._sample else SAMPLE_ROWS // 2, stop)
            self._scan_block(end, count if start == self._at else None)
            page = start - start % mmap.PAGESIZE
            self._data.madvise(mmap.MADV_DONTNEED, page, end - page)  # else the whole file stays resident
        tail = []
        for row in self._tokenizer.rows(self._data, self._at, self._line):
            if row.filled or row.quoted:
                tail.append(row)
            else:
                self._note_blank(row)
        return tail

    def finish(self, tail: list[Row]) -> Path | None:
        """Processes the last data rows. Returns a file of sample rows, or None if all the rows fit in a sample."""
        for row in tail:
            self._at, self._line = row.start, row.line
            self.has_tabs = self.has_tabs or "\t" in row.text
            self._note_quotes(self._data[row.start : row.end])
            if self._grammar.long_row.fullmatch(self._data, row.start, row.end):
                self._keep(row.end, 1, row.lines)
            else:
                self._rewrite(row)
        self._context.note_skipped(self._file.name, "blank rows", sorted(self.blank_lines), self._blanks)
        start, end = self._uncopied
        header = self._header
        # DuckDB's own way of skipping lines loses rows after a stray quote, so it skips only a regular header.
        self.starts_with_header = bool(
            header and header.line == 1 and header.end == start
            and self._grammar.lines.fullmatch(self._data, header.start, header.end)
            and (header.start == 0 or not header.quoted)
        )  # fmt: skip
        if self._copy.tell() or end < len(self._data) or not (start == 0 or self.starts_with_header):
            self._flush()
            self.path, self.starts_with_header = self._copy_path, False
        if self.rows <= SAMPLE_ROWS:
            return None
        sample = self._context.engine.new_path()
        sample.write_bytes(b"".join(self._sample))
        return sample

    def close(self) -> None:
        self._copy.close()

    def _end_of_line(self, position: int) -> int:
        match = LINE.match(self._data, position, position + MAX_ROW_BYTES)
        assert match
        if match.end() == position + MAX_ROW_BYTES:
            raise row_too_long(self._file.name, self._line + count_lines(self._data[self._at : position]))
        return match.end()

    def _checked_blocks(self, stop: int) -> Iterator[tuple[int, int, int | None]]:
        """Each block's start, end and line count (None if a row is irregular). Two threads check a little ahead."""
        waiting: deque[tuple[int, int, Future[int | None]]] = deque()
        start = self._at
        with ThreadPoolExecutor(2) as pool:
            while start < stop or waiting:
                while start < stop and len(waiting) < 3:
                    end = min(self._end_of_line(min(start + BLOCK_BYTES, stop - 1)), stop)
                    waiting.append((start, end, pool.submit(self._check_block, start, end)))
                    start = end
                block_start, block_end, count = waiting.popleft()
                yield block_start, block_end, count.result()

    def _look_for_total(self, end: int) -> None:
        if self._may_have_totals and (found := _TOTAL_LINE.search(self._data, max(self._at - 1, 0), end)):
            self._may_have_totals = False
            self.first_total_line = self._line + count_lines(self._data[self._at : found.start() + 1])

    def _check_block(self, start: int, end: int) -> int | None:
        # Unlike slicing the memory map, reading the file lets the other thread run.
        with self._file.path.open("rb", buffering=0) as file:
            file.seek(start)
            block = file.read(end - start)
        # Two threads run this at once, so it may set a flag but never clear one.
        if b"\t" in block:
            self.has_tabs = True
        self._note_quotes(block)
        return self._grammar.count_regular_lines(block, self._context.engine)

    def _note_quotes(self, block: bytes) -> None:
        if b'"' in block:
            self._has_quotes = True
            if not self.has_formulas and b"=" in block and b'="' in block and self._formula.search(block):
                self.has_formulas = True

    def _scan_block(self, end: int, count: int | None) -> None:
        if count:
            self._keep(end, count, count)
        while self._at < end:
            small_end = min(self._end_of_line(min(self._at + SMALL_BLOCK_BYTES, end - 1)), end)
            block = self._data[self._at : small_end]
            if count := self._grammar.count_regular_lines(block, self._context.engine):
                self._keep(small_end, count, count)
                continue
            try:
                block.decode()
            except UnicodeDecodeError as error:
                line = self._line + count_lines(block[: error.start])
                raise wrong_encoding(f"{self._file.name}, line {line}") from None
            while self._at < small_end:
                self._step(small_end)

    def _step(self, end: int) -> None:
        run = self._grammar.lines.match(self._data, self._at, end)
        if run and run[0]:
            count = run[0].count(self._dialect.line_end[-1].encode())
            self._keep(run.end(), count, count)
            return
        row = self._grammar.long_row.match(self._data, self._at, end)
        if row and row.end() < end:
            self._keep(row.end(), 1, count_lines(row[0]))
        else:
            self._rewrite(self._tokenizer.row_at(self._data, self._at, self._line))

    def _take_sample(self, count: int, stop: int) -> None:
        for row in self._tokenizer.rows(self._data, self._at, self._line):
            count -= 1
            if count < 0 or row.broken or row.start >= stop or row.end > self._at + BLOCK_BYTES // 8:
                return
            if row.filled and not self._fault(row):
                self._sample.append(self._regular_bytes(row))
                self.sample_is_padded = self.sample_is_padded or bool(self._padding.search(row.text))

    def _refuse_ditto_marks(self, text: bytes) -> None:
        """Two lone quotes that mean "same as above" would read as one value, and swallow the rows between."""
        separator, width = self._dialect.delimiter.encode(), self._layout.width
        lines = text.splitlines()
        if self._context.settings.escape or text.count(separator) != (width - 1) * len(lines):
            return
        rows = [[cell.strip() for cell in line.split(separator)] for line in lines]
        if width > 1 and {len(row) for row in rows} == {width} and b'"' in rows[0] and b'"' in rows[-1]:
            raise RunError(
                f"{self._file.name}, line {self._line}: a lone quote could be a ditto mark, or start a value of "
                f"{len(lines)} lines. Set read.escape to none for a ditto mark, or to double for a long value."
            )

    def _keep(self, end: int, rows: int, lines: int) -> None:
        if lines > rows:
            self._refuse_ditto_marks(self._data[self._at : end])
        if self._uncopied[1] != self._at:
            self._flush()
            self._uncopied = (self._at, self._at)
        self._uncopied = (self._uncopied[0], end)
        self.places.mark(self.rows, self._origin, self._line)
        self.longest_row = max(self.longest_row, end - self._at)
        self.has_multiline_rows |= lines > rows
        self.rows += rows
        self._at, self._line = end, self._line + lines

    def _flush(self) -> None:
        (start, end), delimiter = self._uncopied, self._dialect.delimiter.encode()
        for at in range(start, end, BLOCK_BYTES):
            block = self._data[at : min(at + BLOCK_BYTES, end)]
            if self.sample_is_padded and not self._has_quotes and delimiter != b" ":
                # Trimming in SQL would do it, at several times the cost.
                block = block.replace(delimiter + b" ", delimiter).replace(b" " + delimiter, delimiter)
            self._copy.write(block)
            if end - start > BLOCK_BYTES:
                self._data.madvise(mmap.MADV_DONTNEED)
        self._uncopied = (end, end)

    def _rewrite(self, row: Row) -> None:
        if row.broken:
            raise self._broken_quote(row)
        if row.lines > 1 and row.quoted:
            self._refuse_ditto_marks(row.text.encode())
        if not row.filled and not (row.quoted and self._layout.width == 1):
            self._note_blank(row)
        elif fault := self._fault(row):
            swallowed = (line for i in row.quoted for line in row.cells[i].splitlines()[1:])
            if any(
                line.count(self._dialect.delimiter) >= max(self._layout.width - 1, 1) for line in swallowed
            ):
                raise self._broken_quote(row)
            self._context.reject_row(self._file.name, row.line, fault, row.text)
            self.faulty_rows += 1
        else:
            self._flush()
            self.longest_row = max(self.longest_row, self._copy.write(self._regular_bytes(row)))
            self.has_multiline_rows |= any("\n" in cell or "\r" in cell for cell in row.cells)
            self.places.mark(self.rows, self._origin, row.line)
            self.rows += 1
        self._at, self._line = row.end, row.line + row.lines

    def _note_blank(self, row: Row) -> None:
        self._blanks += row.lines
        self.blank_lines += range(row.line, row.line + row.lines)[: _BLANKS_NAMED - len(self.blank_lines)]
        self.pads_blank_rows |= len(row.cells) > 1

    def _broken_quote(self, row: Row) -> RunError:
        return RunError(
            f"{self._file.name}, line {row.line}: a quote opens and does not close properly, so where the rows "
            f"end is unknown. The file is cut short, has a row over the limit of {MAX_ROW_BYTES // MB} MB, or has "
            'a quote inside a quoted value that is not doubled (""). '
            'If it is written \\", set read.escape to backslash; if quotes are plain text, to none.'
        )

    def _fault(self, row: Row) -> str | None:
        headers, found = self._layout.headers, len(row.cells)
        if found <= max(headers):
            return f"too few fields: {found} where {max(headers) + 1} are expected"
        # An extra empty field counts too: an unquoted separator may have pushed an empty last value there.
        widest = max(self._layout.width, len(self._layout.above[-1].cells) if self._layout.above else 0)
        if found > widest or any(cell.strip() and i not in headers for i, cell in enumerate(row.cells)):
            return f"too many fields: {found} where {len(headers)} are expected"
        return "a NUL character, which Postgres cannot store" if "\0" in row.text else None

    def _regular_bytes(self, row: Row) -> bytes:
        cells = row.cells[: self._layout.width] + [""] * (self._layout.width - len(row.cells))
        for position, cell in enumerate(cells):
            if cell != cell.strip(" \t") and position in self._layout.headers:
                cell, self.has_guards = GUARD + cell + GUARD, True
            if position in row.quoted or '"' in cell or cell.startswith("\ufeff"):
                cells[position] = '"' + cell.replace('"', '""') + '"'
        return (self._dialect.delimiter.join(cells) + self._dialect.line_end).encode()
