"""Casts values that already have a type, such as Parquet's, without turning them into text first."""

import re

from tablefeed.cells.from_duckdb import own_type_of
from tablefeed.cells.model import Field
from tablefeed.coerce.numbers import WIDEST_DECIMAL
from tablefeed.coerce.reading import Reading, X
from tablefeed.pgtype import INTEGERS, NUMERIC, PgType

_SAME = ("BOOLEAN", "DOUBLE", "FLOAT", "UUID", "BLOB", "TIME")
_MAY_BE_INFINITE = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE")


def direct_cast(field: Field, target: PgType) -> Reading | None:
    """A reading whose steps take the field's native value, or None if it must go through text."""
    duck_type = field.native_type
    is_counterpart = target == own_type_of(duck_type)
    if (field.checked and field.own_type == target) or (is_counterpart and duck_type in _SAME):
        return Reading(target)
    if is_counterpart and duck_type in _MAY_BE_INFINITE:
        return Reading(target, (f"case when isfinite({X}) then {X} end",), f"not a finite {target}")
    is_whole = bool(re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)", duck_type))
    decimal = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", duck_type)
    if decimal and target == NUMERIC:
        return Reading(target)
    if target.array or not (is_whole or decimal):
        return None
    scale = int(decimal[1]) if decimal else 0
    if is_whole and target.name in INTEGERS:
        cast = target.name
    elif target.name == "numeric" and scale <= (target.scale or 0) <= (target.size or 0) <= WIDEST_DECIMAL:
        cast = f"decimal({target.size or WIDEST_DECIMAL}, {target.scale or 0})"
    else:
        return None
    return Reading(target, (f"try_cast({X} as {cast})",), f"a number that does not fit {target}")
