"""Reads one source: from its raw files to typed rows."""

from collections.abc import Sequence
from pathlib import Path

from tablefeed.pipeline.model import Source
from tablefeed.read.cells import Cells, Reader
from tablefeed.read.columns import Known, find_declared, name_by_position, want
from tablefeed.read.drift import Drift
from tablefeed.read.engine import blaming
from tablefeed.read.merge import merge
from tablefeed.read.parts import read_parts
from tablefeed.read.typed import Typed, stage, stream


class SourceRows:
    """Parses the files once. They can then be streamed, and staged if that meets a surprise."""

    def __init__(
        self, source: Source, files: Sequence[tuple[str, Path]], known: Sequence[Known], reader: Reader
    ) -> None:
        declared = {column.from_ or name: column.type for name, column in source.columns.items()}
        types = {column.name: column.type for column in known} | declared
        reader.expected = list(declared or types)
        reader.paths = [column.from_ for column in source.columns.values() if column.from_]
        self.reader = reader
        with blaming(f"Source {reader.source}"):
            pieces = read_parts(files, source.select, reader)
            drift = Drift(source.columns, known, reader)
            for piece in pieces:
                if note := name_by_position(piece, source.columns, known):
                    reader.notes.append(note)
                drift.follow(piece)
                find_declared(piece, source.columns)
            self.cells = merge(pieces, reader)
        self._wanted, left_out = want(self.cells, source.columns, known, source.read.text)
        if left_out:
            reader.notes.append(
                f"{self.cells.name}: left out, as they are not declared: {', '.join(left_out)}."
            )
        self._note_uneven_files(pieces)

    def typed(self, streaming: bool) -> Typed:
        with blaming(self.cells.name):
            return (stream if streaming else stage)(self.cells, self._wanted, self.reader)

    def _note_uneven_files(self, pieces: list[Cells]) -> None:
        names = {column.field.name for column in self._wanted}
        for piece in pieces if len(pieces) > 1 else []:
            if absent := sorted(names - {field.name for field in piece.fields}):
                self.reader.notes.append(
                    f"{piece.name} lacks {', '.join(absent)}, so its rows have NULL there."
                )
