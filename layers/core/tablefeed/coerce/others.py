"""Reads the types that need no sample: text, booleans, enums, UUIDs, bytes, JSON, addresses and intervals."""

from tablefeed.coerce.reading import Reading, X, when
from tablefeed.pgtype import JSON_TYPES, TEXT_TYPES, PgType
from tablefeed.sql import literal, matches

_TRUE, _FALSE = ("true", "t", "yes", "y", "on", "1", "1.0"), ("false", "f", "no", "n", "off", "0", "0.0")
_HEX = "[0-9a-fA-F]"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"
_IPV6 = "|".join(
    [f"{_GROUP}(?::{_GROUP}){{7}}", rf"::(?:[fF]{{4}}:)?{_IPV4}", f"::(?:{_GROUP}(?::{_GROUP}){{0,6}})?"]
    + [
        f"{_GROUP}(?::{_GROUP}){{{before - 1}}}::"
        + (f"(?:{_GROUP}(?::{_GROUP}){{0,{6 - before}}})?" * (before < 7))
        for before in range(1, 8)
    ]
)
_ADDRESS = rf"{_IPV4}(?:/(?:3[0-2]|[12]?\d))?|(?:{_IPV6})(?:/(?:12[0-8]|1[01]\d|[1-9]?\d))?"
_AMOUNT = r"[-+]?\d{1,9}"
_SPAN_PART = (
    rf"(?:{_AMOUNT} ?(?:years?|y|months?|mons?|weeks?|w|days?|d|microseconds?|us)"
    rf"|{_AMOUNT}(?:\.\d{{1,3}})? ?(?:milliseconds?|ms)"
    rf"|{_AMOUNT}(?:\.\d{{1,6}}0*)? ?(?:hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)"
    rf"|{_AMOUNT}:[0-5]\d(?::[0-5]\d(?:\.\d{{1,6}}0*)?)?)"
)
_ISO_SPAN = r"P(?:(?:-?\d{1,9}[YMWD])+|(?:-?\d{1,9}[YMWD])*T(?:-?\d{1,9}(?:\.\d{1,6})?[HMS])+)"
# Postgres parses these types. Checking the pattern first turns a bad value into a reject with a line number.
_SHAPES = {
    "inet": _ADDRESS,
    "cidr": _ADDRESS,
    "macaddr": rf"{_HEX}{{2}}(?:[-:]{_HEX}{{2}}){{5}}|{_HEX}{{4}}(?:[-.]{_HEX}{{4}}){{2}}|{_HEX}{{12}}",
    "interval": rf"(?i:{_SPAN_PART}(?:,? ?{_SPAN_PART})*(?: ago)?)|{_ISO_SPAN}",
}


def json_cast(kind: PgType) -> str:
    """JSON may be held as text, and then needs this cast for DuckDB to treat it as JSON."""
    return "::json" if kind.name in JSON_TYPES and not kind.array else ""


def boolean_reading(is_inferred: bool) -> Reading:
    true, false = (("true",), ("false",)) if is_inferred else (_TRUE, _FALSE)
    in_words = [f"when lower({X}) in ({', '.join(map(literal, words))})" for words in (true, false)]
    usual = f"when {X} = 'true' then true when {X} = 'false' then false"  # skips lower() for most rows
    step = f"case {usual} {in_words[0]} then true {in_words[1]} then false end"
    return Reading(PgType("boolean"), (step,), "not true or false")


def jsonb_text_reading(target: PgType) -> Reading:
    """Rejects an object with a repeated key, because jsonb would silently keep only the last value."""
    objects = f"list_append(json_keys({X}, '$..*'), json_keys({X}))"
    repeats = f"list_filter({objects}, lambda keys: list_unique(keys) < len(keys))"
    step = f"case when {X} is not null and len({repeats}) = 0 then {X} end"
    return Reading(target, (_STRICT_JSON, step), "not JSON that Postgres can store whole")


def other_reading(target: PgType) -> Reading:
    complaint = f"not a valid {target}"
    if target.labels is not None:
        labels = ", ".join(map(literal, target.labels)) or "null"
        step = f"case when {X} in ({labels}) then {X} end"
        return Reading(target, (step,), f"not one of the values of {target}")
    if target.name in TEXT_TYPES and target.size:
        step = f"case when length({X}) <= {target.size} then {X} end"
        return Reading(target, (step,), f"too long for {target}")
    if target.name == "uuid":
        groups = "-?".join(f"{_HEX}{{{length}}}" for length in (8, 4, 4, 4, 12))
        return Reading(target, (when(rf"{groups}|\{{{groups}\}}", f"try_cast({X} as uuid)"),), complaint)
    if target.name == "bytea":
        step = when(rf"(?:\\x|0x)(?:{_HEX}{{2}})*", f"unhex(substr({X}, 3))")
        return Reading(target, (step,), r"not bytes written like \x1f8b")
    if target.name in JSON_TYPES:
        return Reading(target, (_STRICT_JSON,), "not JSON that Postgres can store")
    return Reading(target, (when(_SHAPES[target.name]),) if target.name in _SHAPES else (), complaint)


# DuckDB's json_valid accepts NaN, trailing commas and \u0000, all of which Postgres refuses.
_STRING = r'"(?:[^"\\]|\\[^u]|\\u(?:[^0]...|0[^0]..|00[^0].|000[^0]))*"'
_TOKEN = rf"(?:{_STRING}|true|false|null|-?\d[-+.eE\d]*|[\[{{])"
_STRICT_JSON = (
    f"case when json_valid({X}) and {matches(X, rf'(?:{_TOKEN}|[]}}:[:space:]]|,[[:space:]]*{_TOKEN})*')}"
    f" then try_cast({X} as json) end"
)
