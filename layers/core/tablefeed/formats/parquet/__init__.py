"""Parquet files, which bring their own types."""

from tablefeed.cells.model import Cells
from tablefeed.decode.archives import PARQUET_MAGIC
from tablefeed.formats.base import Format
from tablefeed.formats.file import File


class Parquet(Format):
    is_text = False

    def sniff(self, head: bytes, name: str) -> int:
        return 2 if head.startswith(PARQUET_MAGIC) else 0

    def read(self, file: File) -> list[Cells]:
        from tablefeed.formats.parquet.reader import read_parquet

        return [read_parquet(file, self.context)]
