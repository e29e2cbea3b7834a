"""Checks that Postgres changes no value that it parses from text.

Arrays, composites, ranges and domains are split into their parts, as the catalog describes them. Each part is
cast to its type and back to text, and must come back as it was written.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tablefeed.postgres.catalog import TableColumn
from tablefeed.postgres.refused_row import ORDER
from tablefeed.postgres.session import Session
from tablefeed.sql import literal, quoted

_TYPE = """
    select format_type(oid, :modifier), format_type(oid, -1), typname, typtype, typcategory,
        case
            when typtype = 'd' then array[array[typbasetype::bigint, typtypmod]]
            when typtype = 'c' then array(
                select array[atttypid::bigint, atttypmod] from pg_attribute
                where attrelid = typrelid and attnum > 0 and not attisdropped order by attnum)
            when typtype = 'r' then array(
                select array[rngsubtype::bigint, -1] from pg_range, generate_series(1, 2) where rngtypid = t.oid)
            when typtype = 'm' then array(select array[rngtypid::bigint, -1] from pg_range where rngmultitypid = t.oid)
            when typinput = 'array_in'::regproc and typdelim = ',' then array[array[typelem::bigint, :modifier]]
        end
    from pg_type as t where oid = :type
"""
_RANGE = literal(r'[[(](?:"(?:[^"\\]|\\.)*"|[^])"])*[])]')

_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d?:\d\d(:[0-5]\d(\.\d{1,6}0*)?)?"
_OFFSET = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
# Input forms that these types store exactly, although they print the value differently.
_EXACT_SPELLINGS = {
    "date": f"{_DATE}([ T]00:00(:00)?)?",
    "time": _CLOCK,
    "timetz": _CLOCK + _OFFSET,
    "timestamp": f"{_DATE}([ T]{_CLOCK})?",
    "timestamptz": f"{_DATE}[ T]{_CLOCK}{_OFFSET}",
    "interval": r"[^.]*(:\d\d\.\d{1,6}0*)?",
    **dict.fromkeys(("bool", "uuid", "json", "jsonb", "bytea", "xml", "bit", "varbit"), ".*"),
    **dict.fromkeys(("inet", "cidr", "macaddr", "macaddr8"), ".*"),
}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_WORDS = literal(rf"{_NUMBER}|[[:alpha:]]+")
_AMOUNT = literal(rf"^[-+(]*[^-+.,\d]{{0,3}}(\d{{1,3}}(?:,\d{{3}})+(?:\.\d*)?|{_NUMBER})\)?$")


@dataclass(frozen=True)
class Altered:
    row: int
    written: str
    type: str
    stored: str


def needs_proof(column: TableColumn) -> bool:
    """Only sized types and types unknown to tablefeed need this check. Typing has checked the others."""
    return column.base_type != column.unbounded_type or not column.type.is_known


def first_altered(session: Session, table: str, column: TableColumn, oid: int) -> Altered | None:
    """Finds a value that Postgres would change. `table` holds the column as text that its type accepts."""
    kind, modifier = session.run(
        "select atttypid, atttypmod from pg_attribute where attrelid = :oid and attname = :name",
        oid=oid,
        name=column.name,
    )[0]
    values = f"select {ORDER}, {quoted(column.name)} as written from {table}"
    for parts, name, is_exact in _simple_parts(session, values, kind, modifier, column.type.is_known):
        found = session.run(
            f"select {ORDER}, written, written::{name}::text from ({parts}) as parts "
            f"where written is not null and ({is_exact}) is not true limit 1"
        )
        if found:
            return Altered(found[0][0], found[0][1], name, found[0][2])
    return None


def _simple_parts(
    session: Session, values: str, oid: int, modifier: int, is_typed: bool
) -> Iterator[tuple[str, str, str]]:
    """For each part: a query for its text, its type, and the test that the type keeps it."""
    name, unbounded, own_name, form, category, members = session.run(_TYPE, type=oid, modifier=modifier)[0]
    if members is None:
        tests = ["true" if name == unbounded else _fits_size(name, unbounded, own_name)]
        tests += [] if is_typed or form == "e" else [_reads_back(unbounded, own_name, category)]
        yield values, name, " and ".join(tests)
        return
    if form in "cr":
        # A range's bounds are written like the two fields of a composite.
        fields = f"pg_temp.tablefeed_fields_{len(members)}"
        columns = ", ".join(f"f{number} text" for number in range(len(members)))
        session.run(f"create temp table if not exists {fields} ({columns}) on commit drop")
        inside = r"'(' || substring(written from '^\s*[[(](.*)[])]\s*$') || ')'"
        texts = [f"(({inside})::{fields}).f{number}" for number in range(len(members))]
    else:
        ranges = f"(regexp_matches(written, {_RANGE}, 'g'))[1]"
        texts = [{"d": "written", "m": ranges}.get(form, "unnest(written::text[])")]
    for text, (member, member_modifier) in zip(texts, members, strict=True):
        parts = f"select {ORDER}, {text} as written from ({values}) as whole offset 0"
        yield from _simple_parts(session, parts, member, member_modifier, is_typed)


def _fits_size(name: str, unbounded: str, own_name: str) -> str:
    """SQL that checks a value against a size such as varchar(5), since a cast silently rounds or cuts."""
    compared = "" if own_name in ("numeric", "bpchar") else "::text"  # their padding is no change of value
    return f"written::{name}{compared} = written::{unbounded}{compared}"


def _reads_back(name: str, own_name: str, category: str) -> str:
    stored, bare = f"written::{name}::text", "btrim(written)"
    if own_name in _EXACT_SPELLINGS:
        alike = f"{bare} ~ {literal(f'^({_EXACT_SPELLINGS[own_name]})$')}"
    elif category in "SZ":  # strings, and "char"
        alike = f"{stored} = rtrim(written, ' ')"
    elif own_name == "money":
        amount = f"replace(substring({bare} from {_AMOUNT}), ',', '')::numeric"
        alike = f"{amount} = abs(written::money::numeric)"
    else:
        alike = f"not exists ({_words('written')} except all {_words(stored)})"
    return f"({stored} = written or {alike})"


def _words(text: str) -> str:
    """SQL for the text's words and numbers, normalized. A type may change their order and punctuation."""
    return (
        "select case when word[1] ~ '^[[:alpha:]]' then word[1] else trim_scale(word[1]::numeric)::text end "
        f"from regexp_matches(lower({text}), {_WORDS}, 'g') as word"
    )
