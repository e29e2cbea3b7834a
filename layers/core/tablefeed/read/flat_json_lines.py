"""The fast way for a large JSON Lines file of flat records: prove that DuckDB reads it exactly, then let it.

DuckDB passes fractions through a double, drops unknown keys and keeps one of a repeated key. So every line
must match a pattern, built from the first lines, that rules those out. Any other file is read by Python.
"""

import json
import re
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

import duckdb

from tablefeed.read.cells import SAMPLE_ROWS, Cells, Family, Field, Reader
from tablefeed.read.engine import literal, matches
from tablefeed.read.json_records import lines_origin
from tablefeed.read.limits import MAX_ROW_BYTES, MB
from tablefeed.read.names import column_names
from tablefeed.read.unwrap import File
from tablefeed.read.values import own_type

WORTHWHILE_BYTES = MB

_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf'\\["\\/bfnrt]|\\u(?:[1-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|0[1-9a-fA-F]{_HEX}{{2}}'
    rf"|00[1-9a-fA-F]{_HEX}|000[1-9a-fA-F]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
)
_INTEGER = "0|-?[1-9][0-9]*"
# At most 15 digits come back from a double as they were written, but for trailing zeros.
_FRACTION = "|".join(rf"-?[1-9][0-9]{{{whole - 1}}}\.[0-9]{{1,{15 - whole}}}" for whole in range(1, 15))
_PATTERNS = {
    "string": rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"',
    "boolean": "true|false",
    "integer": _INTEGER,
    "decimal": rf"{_INTEGER}|{_FRACTION}|-?0\.[0-9]{{1,15}}",
}
_KINDS = {str: "string", bool: "boolean", int: "integer", Decimal: "decimal"}


def read_flat_json_lines(file: File, reader: Reader) -> Cells | None:
    if file.path.stat().st_size < WORTHWHILE_BYTES or any(re.search(r"[.\[]", path) for path in reader.paths):
        return None
    with file.path.open("rb") as handle:
        head = list(islice(iter(lambda: handle.readline(MB), b""), SAMPLE_ROWS))
    try:
        records = [json.loads(line.decode(), parse_float=Decimal) for line in head]
    except (ValueError, ArithmeticError, RecursionError):
        return None
    kinds = _kinds(records)
    if not kinds:
        return None
    names = column_names(list(kinds))
    if any(
        kind == "decimal" and reader.keeps_spelling(name)
        for name, kind in zip(names, kinds.values(), strict=True)
    ):
        return None
    usual = [key for key in kinds if all(key in record for record in records)]
    rows, everywhere = _count_proven_lines(file, kinds, usual, reader)
    if not rows:
        return None
    sample = reader.engine.new_path()
    sample.write_bytes(b"".join(head))
    columns = ", ".join(f"{literal(key)}: 'varchar'" for key in kinds)
    aliases = ", ".join(f"c{position}" for position in range(len(kinds)))

    def relation(path: object) -> str:
        options = f"format = 'newline_delimited', records = true, columns = {{{columns}}}"
        return f"(from read_json({literal(str(path))}, {options}) as lines({aliases}))"

    fields = [
        replace(_field(name, key, kind, f"c{position}", reader), is_sparse=key not in everywhere)
        for position, (name, (key, kind)) in enumerate(zip(names, kinds.items(), strict=True))
    ]
    cells = Cells(
        file.name, fields, relation(file.path), rows, sample=relation(sample), has_optional_keys=True
    )
    cells.places.mark(0, lines_origin(file), 1)
    return cells


def _kinds(records: list[Any]) -> dict[str, str] | None:
    """Each key's kind of value, or None where the records are not flat and regular."""
    try:
        seen: dict[str, set[str]] = {key: set() for key in max(records, key=len)}
        for record in records:
            for key, value in record.items():
                if value is not None:
                    seen[key].add(_KINDS[type(value)])
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    kinds = {key: found - {"integer"} if "decimal" in found else found for key, found in seen.items()}
    is_regular = all(len(found) <= 1 and key.isprintable() and key for key, found in kinds.items())
    if not is_regular or len({key.lower() for key in kinds}) < len(kinds):
        return None
    return {key: next(iter(found), "string") for key, found in kinds.items()}


def _count_proven_lines(
    file: File, kinds: dict[str, str], usual: list[str], reader: Reader
) -> tuple[int, set[str]]:
    """Gives 0 unless every line is proven. Also gives those of the `usual` keys that every line has."""
    members = {}
    for key, kind in kinds.items():
        spellings = {json.dumps(key), json.dumps(key, ensure_ascii=False)}
        spelled = "|".join(re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", spelling) for spelling in spellings)
        members[key] = f"(?:{spelled}): ?(?:null|{_PATTERNS[kind]})"

    def is_record(required: list[str]) -> str:
        first, *others = members
        rest = "".join(f"(?:, ?{members[key]}){'?' * (key not in required)}" for key in others)
        return matches("line", rf"\{{{members[first]}{rest}\}}")

    lines = (
        f"read_csv({literal(str(file.path))}, auto_detect = false, header = false, columns = {{line: 'varchar'}}, "
        f"delim = '\x01', nullstr = '\x02', quote = '', escape = '', "
        f"max_line_size = {2 * MB}, buffer_size = {MAX_ROW_BYTES // 2})"
    )
    # Stops at the first line that does not match, which includes a blank one.
    lacking = (
        f"case when {is_record(usual)} then null when {is_record([])} then "
        f"list_filter([{', '.join(map(literal, usual))}]::varchar[], lambda key: key not in json_keys(line)) "
        "else error('unproven') end"
    )
    try:
        groups = reader.engine.run(f"select {lacking}, count(*) from {lines} group by all")
    except duckdb.Error:
        return 0, set()
    return sum(count for _, count in groups), set(usual).difference(*(keys or () for keys, _ in groups))


def _field(name: str, key: str, kind: str, cell: str, reader: Reader) -> Field:
    if kind == "string":
        text = reader.without_nulls(cell)
        return Field(name, key, text, hopeful=text, json=f"to_json({cell})::varchar", infers=("moment",))
    cell = reader.without_nulls(cell)
    infers: tuple[Family, ...] = ("number",) if kind == "integer" else ()
    return Field(
        name, key, cell, cell, json=cell, own_type=own_type({kind}), infers=infers, plain_numbers=True
    )
