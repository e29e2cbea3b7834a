"""The fast path for a large JSON Lines file of flat records: DuckDB reads it, if it can do so exactly.

DuckDB passes fractions through a double, drops unknown keys and keeps one of a repeated key. So every line
must match a pattern, built from the first lines, that rules those out. Any other file is read by Python.
Both ways must give the same cells, or a file's size would decide its values.
"""

import io
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb

from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_python import families, own_type
from tablefeed.cells.model import SAMPLE_ROWS, Cells, Field
from tablefeed.formats.file import File
from tablefeed.formats.json.records import lines_origin
from tablefeed.limits import MAX_COLUMNS, MAX_ROW_BYTES, MB
from tablefeed.names import column_names
from tablefeed.sql import literal, matches, quoted

WORTHWHILE_BYTES = MB

_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf'\\["\\/bfnrt]|\\u(?:[1-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|0[1-9a-fA-F]{_HEX}{{2}}'
    rf"|00[1-9a-fA-F]{_HEX}|000[1-9a-fA-F]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
)
_INTEGER = "0|-?[1-9][0-9]{0,19}"
# A fraction comes back from a double as it was written if it has at most 15 digits, and few zeros at its ends.
_SHORT_FRACTION = "|".join(
    [rf"-?[1-9][0-9]{{{whole - 1}}}\.(?:0|[0-9]{{0,{14 - whole}}}[1-9])" for whole in range(1, 15)]
    + [r"-?0\.(?:0|0{0,3}[1-9](?:[0-9]{0,13}[1-9])?)"]
)
_PATTERNS = {
    "string": rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"',
    "boolean": "true|false",
    "integer": _INTEGER,
    "decimal": rf"{_INTEGER}|{_SHORT_FRACTION}",
}
_WITH_ANY_FRACTION = _PATTERNS | {"decimal": rf"{_INTEGER}|(?:-0|{_INTEGER})\.[0-9]{{1,24}}"}
_KINDS = {str: "string", bool: "boolean", int: "integer", Decimal: "decimal"}


@dataclass(frozen=True)
class _Proof:
    rows: int
    everywhere: set[str]  # the keys that no line lacks
    has_exact_numbers: bool  # DuckDB's own reader gives every number as it was written


def read_flat_json_lines(file: File, context: ReadContext) -> Cells | None:
    if file.path.stat().st_size < WORTHWHILE_BYTES or any(
        re.search(r"[.\[]", path) for path in context.paths
    ):
        return None
    with file.path.open("rb") as handle:
        head = io.BytesIO(handle.read(4 * MB)).readlines()[: 2 * SAMPLE_ROWS + 1]
    head = head[:-1] or head  # the last line may be incomplete
    try:
        records = [json.loads(line.decode(), parse_float=Decimal) for line in head[:SAMPLE_ROWS]]
    except (ValueError, ArithmeticError, RecursionError):
        return None
    kinds = _kinds(records)
    if not kinds:
        return None
    usual = [key for key in kinds if all(key in record for record in records)]
    proof = _prove(file, kinds, usual, 1 + head[0].endswith(b"\r\n"), context)
    if not proof:
        return None
    cells = {key: f"c{position}" for position, key in enumerate(kinds)}
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    fields = [
        replace(_field(name, key, kinds[key], cells[key], context), is_sparse=key not in proof.everywhere)
        for name, key in zip(column_names(keys), keys, strict=True)
    ]
    query = _read_json_query if proof.has_exact_numbers else _query_with_fractions_as_written
    sample = context.engine.new_path()
    sample.write_bytes(b"".join(head))
    whole, part = (
        f"(from ({query(path, kinds)}) as lines({', '.join(cells.values())}))" for path in (file.path, sample)
    )
    found = Cells(file.name, fields, whole, proof.rows, sample=part, has_optional_keys=True)
    found.places.mark(0, lines_origin(file), 1)
    return found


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
    # A key that starts like what follows a string could be mistaken for the end of one.
    is_regular = all(
        len(found) <= 1 and key.isprintable() and key[:1] not in ":,}" for key, found in kinds.items()
    )
    if not is_regular or len({key.lower() for key in kinds}) < len(kinds) or len(kinds) > MAX_COLUMNS:
        return None
    return {key: next(iter(found), "string") for key, found in kinds.items()}


def _prove(
    file: File, kinds: dict[str, str], usual: list[str], line_end: int, context: ReadContext
) -> _Proof | None:
    """Checks every line. One with the `usual` keys and short fractions takes one match, and any other takes two."""
    keys = f"[{', '.join(map(literal, usual))}]::varchar[]"
    lacking = (
        f"case when {_is_record(kinds, usual, _PATTERNS)} then null "
        f"when {_is_record(kinds, (), _WITH_ANY_FRACTION)} "
        f"then list_filter({keys}, lambda key: key not in json_keys(line)) "
        "else error('unproven') end"  # stops at the first such line, which may be a blank one
    )
    try:
        rows, size, unusual = context.engine.run(
            "select count(*), sum(strlen(line)), list(distinct lacking) filter (lacking is not null) "
            f"from (select line, {lacking} as lacking from {_lines(file.path)})"
        )[0]
    except duckdb.Error:
        return None
    if not rows or file.path.stat().st_size - size not in (rows * line_end, (rows - 1) * line_end):
        return None  # some bytes are in no line: DuckDB can drop a long last one
    return _Proof(rows, set(usual).difference(*unusual or ()), not unusual or "decimal" not in kinds.values())


def _is_record(kinds: dict[str, str], required: Collection[str], patterns: Mapping[str, str]) -> str:
    members = {key: f"{_key_pattern(key)}(?:null|{patterns[kind]})" for key, kind in kinds.items()}
    first, *others = members
    rest = "".join(f"(?:, ?{members[key]}){'?' * (key not in required)}" for key in others)
    return matches("line", rf"\{{{members[first]}{rest}\}}")


def _key_pattern(key: str) -> str:
    spellings = {json.dumps(key), json.dumps(key, ensure_ascii=False)}
    escaped = (re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", spelling) for spelling in spellings)
    return f"(?:{'|'.join(escaped)}): ?"


def _lines(path: Path) -> str:
    return (
        f"read_csv({literal(str(path))}, auto_detect = false, header = false, columns = {{line: 'varchar'}}, "
        f"delim = '\x01', nullstr = '\x02', quote = '', escape = '', "
        f"max_line_size = {2 * MB}, buffer_size = {MAX_ROW_BYTES // 2})"
    )


def _read_json_query(path: Path, kinds: dict[str, str]) -> str:
    columns = ", ".join(f"{literal(key)}: 'varchar'" for key in kinds)
    options = f"format = 'newline_delimited', records = true, columns = {{{columns}}}"
    return f"from read_json({literal(str(path))}, {options})"


def _query_with_fractions_as_written(path: Path, kinds: dict[str, str]) -> str:
    values = [
        f"nullif(regexp_extract(line, {literal(f'[{{,] ?{_key_pattern(key)}([-.0-9]*)')}, 1), '')"
        if kind == "decimal"
        else f"record.{quoted(key)}"
        for key, kind in kinds.items()
    ]
    structure = literal(json.dumps(dict.fromkeys(kinds, "varchar")))
    return f"select {', '.join(values)} from (select line, from_json(line, {structure}) as record from {_lines(path)})"


def _field(name: str, key: str, kind: str, cell: str, context: ReadContext) -> Field:
    text = context.without_nulls(cell)
    return Field(
        name,
        key,
        text,
        bare=None if kind == "string" else text,
        untrimmed=text,
        json=f"to_json({text})::varchar" if kind == "string" else text,
        own_type=own_type({kind}),
        infers=families({kind}),
        plain_numbers=kind in ("integer", "decimal"),
    )
