"""Keeps DuckDB's JSON functions, which read a fraction as a double, from rounding."""

from tablefeed.coerce.numbers import significant_digits
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine
from tablefeed.pgtype import JSON_TYPES, TEXT_TYPES
from tablefeed.sql import literal, quoted

EXACT_EXTRACT = "json_extract_path"  # replaces json_extract and ->, which cannot be redefined
_EXACT_TEXT = "json_extract_path_text"
EXACT_FUNCTIONS = (
    *(EXACT_EXTRACT, _EXACT_TEXT, "json_value"),
    *("json_keys", "json_type", "json_valid", "json_exists", "json_array_length", "json_structure"),
)

_STRING = r'"(?:[^"\\]|\\.)*"'
_LONG_NUMBER = r"-?(?:[0-9.]+[eE][-+]?[0-9]+|[0-9.]{17,})"
_MAY_HAVE_LONG_NUMBER = literal(r"[0-9][eE][-+]?[0-9]+\s*(?:[],}]|$)|[0-9.]{17}")
_TOKENS = literal(f"({_STRING})|({_LONG_NUMBER})")
_TAG = "\ufdd0"  # Unicode sets it aside for a program's own use


def define_exact_extraction(engine: Engine) -> None:
    """Redefines ->> and its synonyms to wrap long numbers in tagged strings, and unwrap them afterwards."""
    bracketed = f"regexp_replace(doc, {_TOKENS}, '\\1\x01\\2\x02', 'g')"
    tagged = f"""replace(replace(replace({bracketed}, '\x01\x02', ''), '\x01', '"{_TAG}'), '\x02', '"')"""
    untagged = rf"""regexp_replace(found, '"{_TAG}([^"]*)"|^{_TAG}', '\1', 'g')"""
    each = f"list_transform(items, lambda found: {untagged})"
    macros = [
        # The lambda lets the macro use its argument only once, so that nested calls do not blow up in size.
        f"_marked(json) as list_transform([json::varchar], lambda doc: "
        f"if(regexp_matches(doc, {_MAY_HAVE_LONG_NUMBER}), {tagged}, doc))[1]",
        f"_as_text(found varchar) as {untagged}, (items varchar[]) as {each}",
        f"_as_json(found json) as {untagged}::json, (items json[]) as {each}::json[]",
        *(
            f"{quoted(name)}(json, path) as _as_text(system.main.{_EXACT_TEXT}(_marked(json), path))"
            for name in ("->>", "json_extract_string", _EXACT_TEXT)
        ),
        f"{EXACT_EXTRACT}(json, path) as _as_json(system.main.{EXACT_EXTRACT}(_marked(json), path))",
        "json_value(json, path) as _as_text(system.main.json_value(_marked(json), path))",
    ]
    engine.run(";".join(f"create or replace macro {macro}" for macro in macros))


def number_that_rounds(typed: Typed, engine: Engine) -> tuple[str, str] | None:
    """Finds a number in JSON that a double would round. Returns its column and the number, or None."""
    written, from_double = significant_digits("n"), significant_digits("try_cast(n as double)::varchar")
    for column in (c for c in typed.columns if c.type.name in (*JSON_TYPES, *TEXT_TYPES)):
        doc = f"{quoted(column.name)}::varchar"
        is_json = "true" if column.type.name in JSON_TYPES else rf"regexp_matches({doc}, '^\s*[[{{]')"
        numbers = (
            f"select unnest(regexp_extract_all({doc}, {_TOKENS}, 2)) as n from {typed.relation} "
            f"where {is_json} and regexp_matches({doc}, {_MAY_HAVE_LONG_NUMBER})"
        )
        # Whole numbers are kept as they are, however long.
        is_rounded = f"regexp_matches(n, '[.eE]') and {written} is distinct from {from_double}"
        for (number,) in engine.run(f"from ({numbers}) where {is_rounded} limit 1"):
            return column.name, number
    return None
