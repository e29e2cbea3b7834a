"""Matches a file's columns with those that a pipeline declares and a table has."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tablefeed.cells.model import Cells, Field
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.names import NameIndex
from tablefeed.pgtype import TEXT, PgType
from tablefeed.pipeline.model import Column
from tablefeed.schema import ExistingColumn


class MissingColumnError(RunError):
    """A setting names a column that the rows do not have."""

    def __init__(self, message: str, column: str) -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class ColumnSpec:
    name: str
    field: Field
    type: PgType | None = None
    required: bool = False
    check: str | None = None
    format: str | None = None
    declared: bool = False
    inferred: bool = False  # the type comes from an existing table, and tablefeed inferred it there


def name_by_position(
    cells: Cells, declared: Mapping[str, Column], known: Sequence[ExistingColumn]
) -> str | None:
    """Gives a headerless file the declared or table column names, if their count matches. Returns a note."""
    if not cells.positional or any(column.from_ for column in declared.values()):
        return None
    lists = (list(declared), [c.name for c in known], [c.name for c in known if not c.automatic])
    if {field.name for field in cells.fields} & {name for names in lists for name in names}:
        return None
    for names in lists[:1] if declared else lists:
        if len(names) == len(cells.fields):
            cells.fields = [replace(f, name=name) for f, name in zip(cells.fields, names, strict=True)]
            return f"{cells.name}: its columns were taken in the order {', '.join(names)}."
    return None


def find_declared(cells: Cells, declared: Mapping[str, Column]) -> dict[str, Field]:
    by_name = {field.name: field for field in cells.fields}
    by_header = {field.header: field for field in reversed(cells.fields)}
    index = NameIndex(by_name)
    found, missing = {}, []
    for name, column in declared.items():
        origin = column.from_ or name
        field = by_header.get(origin) or by_name.get(index.find(origin) or "")
        if field is None and not cells.fields and cells.rows == 0:
            field = Field(name, origin, "null::varchar")  # no records, and so no keys
        if field is None:
            missing.append(origin)
        else:
            found[name] = field
    if missing:
        raise RunError(_missing(cells, missing))
    return found


def _missing(cells: Cells, missing: list[str]) -> str:
    if cells.positional:
        return (
            f"{cells.name} has no header and {len(cells.fields)} columns, so {', '.join(missing)} cannot be found. "
            "Declare every column in order, or use  from: column_1  and so on."
        )
    names = [field.name for field in cells.fields]
    nearest = difflib.get_close_matches(missing[0], names, 1)
    headers = ", ".join(shown(field.header, 100) for field in cells.fields[:30])
    advice = f" If {nearest[0]} is {missing[0]}, add  from: {nearest[0]}." if nearest else ""
    if len(missing) > 1 and not nearest:
        advice = " If that is data and not a header, set read.header to false."
    if not cells.rows:
        return f"{cells.name} holds only {headers}: no rows, and the column {missing[0]} is missing."
    return f"{cells.name}: declared columns are missing: {', '.join(missing)}. It has {headers}.{advice}"


def match_known(names: Sequence[str], known: Sequence[ExistingColumn]) -> dict[str, ExistingColumn]:
    """Pairs names with table columns, one to one. An exact match wins over another spelling."""
    by_name = {column.name: column for column in known}
    matched = {name: by_name.pop(name) for name in names if name in by_name}
    others = [name for name in names if name not in matched]
    if others and by_name:
        index = NameIndex(by_name)
        found = {name: index.find(name) for name in others}
        claims = list(found.values())
        matched |= {name: by_name[own] for name, own in found.items() if own and claims.count(own) == 1}
    return matched


def want(
    cells: Cells, declared: Mapping[str, Column], known: Sequence[ExistingColumn], as_text: bool = False
) -> tuple[list[ColumnSpec], list[str]]:
    """Returns the columns to convert, and the names of the file's columns that are left out."""
    fields = find_declared(cells, declared)
    taken = {field.name for field in fields.values()}
    fields |= {f.name: f for f in cells.fields if f.name not in taken and f.name not in fields}
    matched = match_known(list(fields), known)
    wanted = []
    for name, field in fields.items():
        column, existing = declared.get(name), matched.get(name)
        if declared and not column and not existing:
            continue
        own_type = column and column.type
        typed = existing if existing and not existing.is_empty else None
        if typed and not typed.type:
            own_type = own_type or field.own_type or TEXT
        elif as_text and not typed:
            own_type = own_type or TEXT
        wanted.append(
            ColumnSpec(
                name,
                field,
                own_type or (typed.type if typed else None),
                required=bool((column and column.required) or (existing and existing.required)),
                check=column.check if column else None,
                format=column.format if column else None,
                declared=bool(column and column.type),
                inferred=bool(typed and typed.inferred and not own_type),
            )
        )
    used = {column.field.name for column in wanted}
    return wanted, [field.name for field in cells.fields if field.name not in used]
