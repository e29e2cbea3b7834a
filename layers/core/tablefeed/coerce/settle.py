"""Chooses a column's reading from a sample of its values."""

import re
from collections import Counter
from dataclasses import replace

from tablefeed.cells.model import Family
from tablefeed.coerce.kinds import kind_of
from tablefeed.coerce.moments import moment_reading, time_reading
from tablefeed.coerce.numbers import number_reading
from tablefeed.coerce.others import boolean_reading, jsonb_text_reading, other_reading
from tablefeed.coerce.reading import AS_TEXT, NOTHING, Clues, Reading, Values, X, compiled, fitting, when
from tablefeed.messages import shown
from tablefeed.pgtype import MOMENT_TYPES, NUMBER_TYPES, TEXT, PgType
from tablefeed.sql import literal, matches

_CLOCK = r"(?:[01]\d|2[0-3])(?::[0-5]\d){2}(?:\.\d{1,6})?"
_ITEM = r'"(?:[^"\\]|\\.)*"|[^\s,"{}\[\]](?:[^,"{}\[\]]*[^\s,"{}\[\]])?'
_ITEMS = rf"\s*(?:(?:{_ITEM})\s*(?:,\s*(?:{_ITEM})\s*)*)?"


def needs_sample(target: PgType | None) -> bool:
    return target is None or target.name in (*NUMBER_TYPES, *MOMENT_TYPES, "time")


def reading_for(target: PgType, values: Values, clues: Clues) -> Reading:
    if target.array:
        return _array_reading(target, values, clues)
    reading = None
    if target.name in NUMBER_TYPES:
        reading = number_reading(target, values, clues)
    elif target.name in MOMENT_TYPES or (target.name == "time" and clues.format):
        reading = moment_reading(target, values, clues)
    elif target.name in ("time", "timetz"):
        reading = time_reading(target, values)
    elif target.name == "boolean":
        reading = boolean_reading(is_inferred=False)
    elif target.name == "jsonb" and not clues.is_parsed_json:
        reading = jsonb_text_reading(target)
    return reading or other_reading(target)


def infer(values: Values, families: tuple[Family, ...], clues: Clues) -> Reading:
    """Infers the type that holds every value unchanged, or falls back to text."""
    if clues.format:
        return moment_reading(None, values, clues) or AS_TEXT
    if not values:
        return Reading(TEXT, (NOTHING,))
    clues = replace(clues, inferred=True)
    reading = None
    if "boolean" in families and all(value.lower() in ("true", "false") for value in values):
        reading = boolean_reading(is_inferred=True)
    elif all(map(compiled(r"(?s).{0,60}\d.{0,1000}").fullmatch, values)):
        if "number" in families:
            reading = number_reading(None, values, clues)
        if "moment" in families and reading is None:
            reading = moment_reading(None, values, clues)
        if "moment" in families and len(fitting(_CLOCK, values)) == len(values):
            step = when(_CLOCK, f"try_cast({X} as time)")
            reading = Reading(PgType("time"), (step,), "not a time like 13:45:00")
    if reading and clues.remembered.is_text:
        return as_text("it was text in earlier batches. Declare the column's type to convert it.")
    return reading or as_text(_why_text(values, families, clues))


def as_text(note: str | None) -> Reading:
    return Reading(TEXT, note=note, learned={"is_text": True})


def _why_text(values: Values, families: tuple[Family, ...], clues: Clues) -> str | None:
    """For a column of mostly numbers or dates that stays text, names the value that is the cause."""
    common = dict(Counter(values).most_common(50))
    total = sum(common.values())
    for family, kind, read in (("number", "number", number_reading), ("moment", "date", moment_reading)):
        if family in families and 2 * sum(n for v, n in common.items() if kind_of(v) == kind) >= total:
            suspects = sorted(
                values,
                key=lambda value: (kind_of(value) == kind, not re.match(r"0\d|\+", value), -len(value)),
            )
            odd = next((value for value in suspects[:20] if read(None, {value: 1}, clues) is None), None)
            if odd is None or (family == "moment" and ":" in odd[:3]):
                return f"its {kind}s are written in more than one way."
            if kind_of(odd) != kind:
                return f"{shown(odd)} is not a {kind}. If it means that there is no value, list it in read.nulls."
            return f"{shown(odd)} would change as a {kind}. Declare the column's type, or its format, to convert it."
    return None


def _array_reading(target: PgType, values: Values, clues: Clues) -> Reading:
    """Reads a one-dimensional array written as [1, 2] or {1,2}, and gives it in Postgres's {1,2} form."""
    items = {item.strip('"'): 1 for value in values for item in compiled(_ITEM).findall(value)}
    items.pop("NULL", None), items.pop("null", None)
    tokens = f"regexp_extract_all({X}, {literal('(?s)' + _ITEM)})"
    scan = clues.scan.after([f"""trim(unnest({tokens}), '"')"""])
    element = reading_for(target.element, items, replace(clues, plain_numbers=True, scan=scan))
    if element.doubt:
        return replace(element, type=target)
    is_array = matches(X, rf"(?s)\[{_ITEMS}\]|\{{{_ITEMS}\}}")
    unquoted = (
        f"case when lower(item) = 'null' then null when not prefix(item, '\"') then item"
        f" when prefix({X}, '[') then coalesce(try_cast(item as json) ->> '$', chr(0))"
        r" else regexp_replace(item[2:-2], '(?s)\\(.)', '\1', 'g') end"
    )
    typed = X
    for step in (f"case when not contains({X}, chr(0)) then {X} end", *element.steps):
        typed = f"list_transform({typed}, lambda item: {step.replace(X, 'item')})"
    text = r"'\x' || hex(item)" if target.name == "bytea" else "item::varchar"
    written = rf"""coalesce('"' || regexp_replace({text}, '["\\]', '\\\0', 'g') || '"', 'NULL')"""
    joined = f"array_to_string(list_transform({X}.typed, lambda item: {written}), ',')"
    steps = (
        f"case when {is_array} then list_transform({tokens}, lambda item: {unquoted}) end",
        f"{{'texts': {X}, 'typed': {typed}}}",
        f"case when list_count({X}.texts) = list_count({X}.typed) then '{{' || {joined} || '}}' end",
    )
    complaint = f"not an array of {target.element}, written like [1, 2] or {{1,2}}"
    return Reading(target, steps, complaint, learned=element.learned)
