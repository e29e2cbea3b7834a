"""Reads one source: from its raw files to cells, and the columns to make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells
from tablefeed.coerce.columns import ColumnSpec, find_declared, name_by_position, want
from tablefeed.duck import blaming
from tablefeed.formats.detect import read_parts
from tablefeed.formats.drift import Drift
from tablefeed.formats.merge import merge
from tablefeed.pipeline.model import Source
from tablefeed.schema import ExistingColumn


@dataclass(frozen=True)
class SourceCells:
    """A source's files, parsed once. They can be typed more than once."""

    cells: Cells
    columns: list[ColumnSpec]
    context: ReadContext


def read_source(
    source: Source, files: Sequence[tuple[str, Path]], known: Sequence[ExistingColumn], context: ReadContext
) -> SourceCells:
    declared = [column.from_ or name for name, column in source.columns.items()]
    paths = [column.from_ for column in source.columns.values() if column.from_]
    context = replace(context, expected=list(dict.fromkeys(declared)) or [c.name for c in known], paths=paths)
    with blaming(f"Source {context.source}"):
        pieces = read_parts(files, source.select, context)
        drift = Drift(source.columns, known, context)
        for piece in pieces:
            if note := name_by_position(piece, source.columns, known):
                context.notes.append(note)
            drift.follow(piece)
            find_declared(piece, source.columns)
        cells = merge(pieces, context)
    columns, left_out = want(cells, source.columns, known, source.read.text)
    if left_out:
        context.notes.append(f"{cells.name}: left out, as they are not declared: {', '.join(left_out)}.")
    names = {column.field.name for column in columns}
    for piece in pieces if len(pieces) > 1 else []:
        if absent := sorted(names - {field.name for field in piece.fields}):
            context.notes.append(f"{piece.name} lacks {', '.join(absent)}, so its rows have NULL there.")
    return SourceCells(cells, columns, context)
