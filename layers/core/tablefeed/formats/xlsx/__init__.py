"""Excel workbooks."""

from tablefeed.cells.model import Cells
from tablefeed.decode.archives import ZIP_MAGIC
from tablefeed.formats.base import Format
from tablefeed.formats.file import File


class Xlsx(Format):
    is_text = False

    def sniff(self, head: bytes, name: str) -> int:
        return 2 if head.startswith(ZIP_MAGIC) else 0  # any other zip has been unpacked by now

    def read(self, file: File) -> list[Cells]:
        from tablefeed.formats.xlsx.reader import read_workbook

        return [read_workbook(file, self.context)]
