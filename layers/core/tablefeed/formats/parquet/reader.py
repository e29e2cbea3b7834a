"""Reads a Parquet file, and corrects or rejects the types that DuckDB would read inexactly."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_duckdb import native_cells
from tablefeed.cells.model import Cells, Field
from tablefeed.cells.places import Origin
from tablefeed.coerce.numbers import WIDEST_DECIMAL
from tablefeed.duck import blaming
from tablefeed.errors import RunError
from tablefeed.formats.file import File
from tablefeed.formats.parquet.arrow_schema import duration_digits
from tablefeed.pgtype import JSONB, NUMERIC, PgType
from tablefeed.sql import literal

_DOUBLE_DIGITS = 15
_WIDE_DECIMAL = (
    f"a Parquet decimal declared with over {WIDEST_DECIMAL} digits, which cannot be read exactly "
    f"(have it written as text, or with {WIDEST_DECIMAL} digits)"
)
_NESTED_DURATION = "nested data with a duration, whose unit JSON would lose (have it written as a column)"


class _Element(NamedTuple):
    """One entry of the file's schema, which lists a tree depth first."""

    physical_type: str | None
    children: int | None
    precision: int | None
    scale: int | None


def read_parquet(file: File, context: ReadContext) -> Cells:
    engine, path = context.engine, literal(str(file.path))
    with blaming(f"{file.name} cannot be read as Parquet"):
        # As a timestamp, INT96 would lose either its nanoseconds or its far years.
        cells = native_cells(file.name, f"from read_parquet({path}, int96_as = 'struct')", engine)
        cells.rows = engine.value(f"select count(*) from read_parquet({path})")
        schema = engine.run(f"select type, num_children, precision, scale from parquet_schema({path})")
        arrow = engine.run(f"select value from parquet_kv_metadata({path}) where key = 'ARROW:schema'")
    try:
        durations = duration_digits(arrow[0][0]) if arrow else {}
    except ValueError:
        raise RunError(f"{file.name} cannot be read as Parquet: its Arrow schema is damaged.") from None
    elements = (_Element(*element) for element in schema[1:])
    cells.fields = [
        _without_nulls(_exact(field, _leaves(elements), durations.get(field.header)), context)
        for field in cells.fields
    ]
    cells.places.mark(0, Origin(file.name), 1)  # a row's number stands in for its line
    return cells


def _leaves(elements: Iterator[_Element]) -> list[_Element]:
    """Consumes the next column's schema elements, and returns its leaves."""
    element = next(elements)
    return [leaf for _ in range(element.children or 0) for leaf in _leaves(elements)] or [element]


def _exact(field: Field, leaves: list[_Element], second_digits: int | None) -> Field:
    value = field.native
    if wide := [leaf for leaf in leaves if (leaf.precision or 0) > WIDEST_DECIMAL]:
        if field.native_type != "DOUBLE":
            return _flawed(field, "true", _WIDE_DECIMAL)
        # DuckDB gives a double, from which a number of up to 15 digits can be recovered exactly.
        scale = wide[0].scale or 0
        is_short = f"abs({value}) < 1e{_DOUBLE_DIGITS - scale}"
        number = _from_text(field, f"printf('%.{scale}f', {value})", NUMERIC)
        return _flawed(replace(number, plain_numbers=True), f"not {is_short}", _WIDE_DECIMAL)
    if second_digits is not None and field.native_type == "BIGINT":
        return _from_text(field, _duration(f"{value}::hugeint", second_digits), PgType("interval"))
    if second_digits is not None and field.own_type == JSONB:
        return _flawed(field, "true", _NESTED_DURATION)
    if any(leaf.physical_type == "INT96" for leaf in leaves):
        if field.native_type == 'STRUCT(date DATE, "time" TIME_NS)':
            return _from_text(field, f"{value}['date'] || ' ' || {value}['time']", PgType("timestamp"))
        parts = literal(r'\{"date":"([^"]*)","time":"([^"]*)"\}')
        joined = rf"""regexp_replace({field.text}, {parts}, '"\1 \2"', 'g')"""
        return replace(_from_text(field, joined, JSONB), json=joined)
    return field


def _duration(ticks: str, second_digits: int) -> str:
    seconds = f"abs({ticks}) // {10**second_digits}"
    fraction = f" || '.' || lpad((abs({ticks}) % {10**second_digits})::varchar, {second_digits}, '0')"
    clock = f"{seconds} // 3600 || printf(':%02d:%02d', {seconds} // 60 % 60, {seconds} % 60)"
    return f"if({ticks} < 0, '-', '') || {clock}{fraction if second_digits else ''}"


def _from_text(field: Field, text: str, kind: PgType) -> Field:
    json = text if kind == NUMERIC else f"to_json({text})::varchar"
    return Field(field.name, field.header, text, text, json=json, own_type=kind, real_dates=True)


def _flawed(field: Field, condition: str, reason: str) -> Field:
    flaw = f"case when {field.text} is not null and {condition} then {literal(reason)} end"
    return replace(field, flaw=flaw, shown=field.text, native=None)


def _without_nulls(field: Field, context: ReadContext) -> Field:
    if not context.settings.nulls:
        return field
    spellings = [field.text]
    if field.plain_numbers:  # the writer's -999 is printed as -999.0 or -999.00
        spellings.append(rf"regexp_replace({field.text}, '\.0+$', '')")
    is_kept = " and ".join(f"{context.without_nulls(text)} is not null" for text in spellings)

    expressions = {name: getattr(field, name) for name in ("text", "bare", "json", "native", "flaw")}
    kept: dict[str, Any] = {n: f"case when {is_kept} then {sql} end" for n, sql in expressions.items() if sql}
    return replace(field, **kept)
