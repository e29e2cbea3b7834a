"""Reads one source: from its raw files to typed rows."""

from collections.abc import Sequence
from pathlib import Path

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells
from tablefeed.coerce.columns import find_declared, name_by_position, want
from tablefeed.coerce.typed import Typed, stage, stream
from tablefeed.duck import blaming
from tablefeed.formats.detect import read_parts
from tablefeed.formats.drift import Drift
from tablefeed.formats.merge import merge
from tablefeed.pipeline.model import Source
from tablefeed.schema import ExistingColumn


class SourceRows:
    """Parses the files once. They can then be streamed, and staged if that meets a surprise."""

    def __init__(
        self,
        source: Source,
        files: Sequence[tuple[str, Path]],
        known: Sequence[ExistingColumn],
        context: ReadContext,
    ) -> None:
        declared = {column.from_ or name: column.type for name, column in source.columns.items()}
        types = {column.name: column.type for column in known} | declared
        context.expected = list(declared or types)
        context.paths = [column.from_ for column in source.columns.values() if column.from_]
        self.context = context
        with blaming(f"Source {context.source}"):
            pieces = read_parts(files, source.select, context)
            drift = Drift(source.columns, known, context)
            for piece in pieces:
                if note := name_by_position(piece, source.columns, known):
                    context.notes.append(note)
                drift.follow(piece)
                find_declared(piece, source.columns)
            self.cells = merge(pieces, context)
        self._wanted, left_out = want(self.cells, source.columns, known, source.read.text)
        if left_out:
            context.notes.append(
                f"{self.cells.name}: left out, as they are not declared: {', '.join(left_out)}."
            )
        self._note_uneven_files(pieces)

    def typed(self, streaming: bool) -> Typed:
        with blaming(self.cells.name):
            return (stream if streaming else stage)(self.cells, self._wanted, self.context)

    def _note_uneven_files(self, pieces: list[Cells]) -> None:
        names = {column.field.name for column in self._wanted}
        for piece in pieces if len(pieces) > 1 else []:
            if absent := sorted(names - {field.name for field in piece.fields}):
                self.context.notes.append(
                    f"{piece.name} lacks {', '.join(absent)}, so its rows have NULL there."
                )
