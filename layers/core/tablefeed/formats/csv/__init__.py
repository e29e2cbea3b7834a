"""Delimited text, with any separator."""

from tablefeed.cells.model import Cells
from tablefeed.formats.base import Format
from tablefeed.formats.file import File


class Csv(Format):
    def sniff(self, head: bytes, name: str) -> int:
        return 1  # any text may be CSV, so it gets what no other format claims

    def read(self, file: File) -> list[Cells]:
        from tablefeed.formats.csv.reader import read_delimited

        return [read_delimited(file, self.context)]
