"""What a format must provide. Each is listed in pipeline/registry.py."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import ANY_FAMILY, Cells
from tablefeed.cells.places import Origin
from tablefeed.cells.table import RecordTable
from tablefeed.errors import RunError
from tablefeed.formats.file import File
from tablefeed.messages import shown


@dataclass
class Format:
    """One instance reads all of a source's files. Every run makes one, so import a heavy reader inside `read`."""

    context: ReadContext
    file_names: list[str]  # all of the source's, whatever their format

    is_text = True  # a text format is given UTF-8 that is not blank, whatever `read.encoding` is

    def sniff(self, head: bytes, name: str) -> int:
        """Scores a file's first bytes and name, unless `read.format` is set: 0 for no, 1 for maybe, 2 for yes.

        The name is in lower case, without `.gz`. Binary formats are asked first, and the first listed wins a tie.
        """
        raise NotImplementedError

    def read(self, file: File) -> Iterable[Cells]:
        """Gives the cells of a decompressed file, or keeps its rows for `finish`."""
        raise NotImplementedError

    def finish(self, has_other_cells: bool) -> Iterable[Cells]:
        """Called after the last file, for a format that gathers all its files in one table."""
        return ()

    def select(self, file: File, expression: str) -> Iterable[str]:
        """Reads the records under `select`, and gives any text found there, to be read as a file of its own."""
        start = shown(file.head().decode(errors="replace"), 200)
        raise RunError(f"{file.name} is not JSON, which select needs. It holds {start}.")


def text_cells(file: File, rows: Iterable[tuple[int, Mapping[str, str]]], context: ReadContext) -> Cells:
    """Makes cells from (line number, {column: text}) pairs. Their types are inferred as a CSV's are."""
    table, origin = RecordTable(file.name, context), Origin(file.name)
    for line, row in rows:
        table.add(row, origin, line)
    cells = table.cells()
    cells.fields = [replace(field, infers=ANY_FAMILY, json=None) for field in cells.fields]
    return cells
