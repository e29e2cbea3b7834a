"""Brings rows to a destination's own columns and types: binary COPY checks nothing but widths."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells, Field
from tablefeed.coerce.columns import ColumnSpec, MissingColumnError, match_known, want
from tablefeed.coerce.typed import ROW, Typed, TypedColumn, Typing
from tablefeed.errors import RunError
from tablefeed.names import NameIndex
from tablefeed.pgtype import PgType
from tablefeed.pipeline.model import Destination
from tablefeed.schema import ExistingColumn, TableShape
from tablefeed.sql import quoted
from tablefeed.transform.declared_types import reconcile


def conform(
    rows: Cells | Typed,
    destination: Destination,
    shape: TableShape,
    context: ReadContext,
    typing: Typing,
    declared: Mapping[str, PgType] = {},
) -> Typed:
    """`declared` has the types that the pipeline declares for these rows, by their names at the destination."""
    if shape.columns is None:
        return _convert(rows, destination, shape, context, typing)
    wishes = {
        known.name: declared[name] for name, known in match_known(list(declared), shape.columns).items()
    }
    columns, notes = reconcile(destination.name, shape.columns, wishes)
    shape = replace(shape, columns=columns)
    context.notes.extend(notes)  # they explain the rejects, so they must outlive a failure
    typed = _convert(rows, destination, shape, context, typing)
    actual = {column.name: column.type for column in columns if not column.is_empty}
    if destination.columns and any(
        actual.get(column.name, column.type) != column.type for column in typed.columns
    ):
        # Declared as one type, and stored as another.
        again = _convert(typed, destination.model_copy(update={"columns": {}}), shape, context, typing)
        typed = replace(again, notes=typed.notes + again.notes)
    marked = [
        replace(c, declared=wishes.get(c.name) == c.type) if c.name in actual else c for c in typed.columns
    ]
    return replace(typed, columns=marked)


def find_columns(
    rows: Typed, destination: Destination, setting: Literal["key", "scope", "newest"]
) -> list[str]:
    """The rows' own names for the columns that a setting lists; none if the rows have no columns."""
    newest = [destination.newest] if destination.newest else []
    listed = {"key": destination.key, "scope": destination.scope, "newest": newest}[setting]
    if not listed or not rows.columns:
        return []
    names = [column.name for column in rows.columns]
    found = list(map(NameIndex(names).find, listed))
    if None in found:
        missing = listed[found.index(None)]
        raise MissingColumnError(
            f"The {setting} column {missing} of {destination.name} is missing from the batch, "
            f"which has {', '.join(names[:30])}." + " Name each column by itself." * ("," in missing),
            missing,
        )
    return [name for name in found if name]


def _convert(
    rows: Cells | Typed, destination: Destination, shape: TableShape, context: ReadContext, typing: Typing
) -> Typed:
    if isinstance(rows, Cells):
        wanted, notes = _wanted(rows, {}, destination, shape)
        typed = typing(rows, wanted, context)
        # The keys of a source's rejects cannot be followed through a transform.
        return replace(typed, notes=notes + typed.notes, rejected_relation=None)
    given = {column.name: column for column in rows.columns}
    outline = Cells(
        rows.name, [Field(c.name, c.name, "", own_type=c.type) for c in rows.columns], "", rows.rows
    )
    wanted, notes = _wanted(outline, given, destination, shape)
    if all(_is_met(column, given.get(column.field.name)) for column in wanted):
        return replace(_renamed(rows, wanted, given), notes=notes)
    cells = rows.as_cells(context.engine)
    wanted, _ = _wanted(cells, given, destination, shape)
    typed = typing(cells, wanted, context)
    both = typed.rejected_relation if not rows.rejected else None
    if rows.rejected and not typed.rejected and _keeps_key_types(destination, wanted, given):
        both = _renamed(rows, wanted, given).rejected_relation
    return replace(
        typed, rejected=typed.rejected + rows.rejected, rejected_relation=both, notes=notes + typed.notes
    )


def _wanted(
    cells: Cells, given: dict[str, TypedColumn], destination: Destination, shape: TableShape
) -> tuple[list[ColumnSpec], list[str]]:
    wanted, left_out = want(cells, destination.columns, shape.columns or ())
    known = match_known([column.name for column in wanted], shape.columns or ())
    computed = match_known(
        [column.name for column in wanted], [ExistingColumn(name, None) for name in shape.computed]
    )
    kept = []
    for column in wanted:
        is_declared = column.declared or (column.field.name in given and given[column.field.name].declared)
        column = replace(column, declared=is_declared)
        if existing := known.get(column.name):
            kept.append(replace(column, name=existing.name))
        elif column.name not in computed and (shape.takes_new or (is_declared and shape.takes_declared)):
            kept.append(column)
        elif column.name in destination.columns:
            raise RunError(
                f"{destination.name} has no column {column.name} to write. Add it, or do not declare it."
            )
        else:
            left_out.append(column.name)
    if wanted and shape.columns and not known:
        theirs, ours = (", ".join(c.name for c in columns[:20]) for columns in (wanted, shape.columns))
        raise RunError(
            f"{cells.name} has none of the columns of {destination.name}. It has {theirs}; the table has {ours}. "
            "If the file has no header, say so with read.header or --no-header."
        )
    keys = _key_names(destination, kept)
    notes = [f"{destination.name} does not take the columns {', '.join(left_out)}, so they were left out."]
    return [replace(c, required=True) if c.name in keys else c for c in kept], notes if left_out else []


def _key_names(destination: Destination, wanted: list[ColumnSpec]) -> set[str | None]:
    index = NameIndex(column.name for column in wanted)
    return {index.find(name) for name in destination.key}


def _is_met(column: ColumnSpec, given: TypedColumn | None) -> bool:
    return (
        given is not None
        and column.type in (None, given.type)
        and not (column.check or column.format)
        and (given.required or not column.required)
    )


def _keeps_key_types(
    destination: Destination, wanted: list[ColumnSpec], given: dict[str, TypedColumn]
) -> bool:
    keys = _key_names(destination, wanted)
    return all(c.type in (None, given[c.field.name].type) for c in wanted if c.name in keys)


def _renamed(rows: Typed, wanted: list[ColumnSpec], given: dict[str, TypedColumn]) -> Typed:
    names = [f"{quoted(c.field.name)} as {quoted(c.name)}" for c in wanted] + [ROW] * rows.is_numbered
    select = f"(select {', '.join(names)} from "
    return replace(
        rows,
        columns=[replace(given[column.field.name], name=column.name) for column in wanted],
        relation=f"{select}{rows.relation})",
        rejected_relation=rows.rejected_relation and f"{select}{rows.rejected_relation})",
    )
