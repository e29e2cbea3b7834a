"""Numbers: whether a type holds a value exactly, and the SQL that converts it."""

from dataclasses import replace
from decimal import Decimal

from tablefeed.coerce.number_spelling import CONTESTED, Spelling, settle_mark
from tablefeed.coerce.reading import NOTHING, Clues, Reading, Values, X, compiled, fitting, when
from tablefeed.pipeline.pgtype import BIGINT, NUMERIC, PgType
from tablefeed.read.engine import matches

INTEGERS = ("smallint", "integer", "bigint")
FLOATS = {"real": ("float", 6), "double precision": ("double", 15)}  # DuckDB's name, and the digits it keeps
NUMBER_TYPES = (*INTEGERS, *FLOATS, "numeric")
WIDEST_DECIMAL = 38  # DuckDB's; wider values travel as text

_NOT_FINITE = "(?i:[-+]?inf(?:inity)?|nan)"
_CODE_LIKE = r".*(?: |[eE]\d|\..*\..*\.).*"  # 555 123 456, 12E3, 192.168.100.200


def number_reading(target: PgType | None, values: Values, clues: Clues) -> Reading | None:
    """With no target, gives the narrowest type that takes every value, or None."""
    mark, proven, contested = settle_mark(values, clues, is_whole=bool(target and target.name in INTEGERS))
    widest = Spelling.widest(mark or ("." if contested else None), clues)
    numbers = [value for value in fitting(widest.pattern(), values) if value.strip("-+−.,")[:1].isdigit()]
    if target is None and (len(numbers) < len(values) or _are_codes(numbers, mark, clues)):
        return None
    if contested:
        either = f"could be {contested.replace(',', '.')} or {contested.replace(',', '').replace('.', '')}."
        advice = 'Set read.decimal (or --decimal) to "." or ",".'
        return Reading(target or NUMERIC, (NOTHING,), doubt=(contested, f"{either} {advice}"))
    spelling = widest.narrowed_to(numbers)
    plain = spelling.plain(numbers)
    whole_digits, needed_scale, written_scale = _digits(plain)
    fits_bigint = whole_digits < 19 or all(-(2**63) <= Decimal(number) < 2**63 for number in plain)
    if target is None:
        is_whole = not written_scale and not spelling.exponent
        if is_whole and not fits_bigint and not clues.plain_numbers:
            return None  # so long a run of digits is an identifier
        target = BIGINT if is_whole and fits_bigint else NUMERIC
        spelling = replace(spelling, mark=None) if target == BIGINT else spelling
    elif clues.inferred and target == BIGINT and (needed_scale or not fits_bigint):
        target = NUMERIC  # the table's column widens
    steps, complaint = _steps(target, spelling, whole_digits, written_scale), _complaint(target)
    if clues.inferred and fitting(r"(?:\+|-?0)\d.*", values):
        complaint += (
            " as it is written (an inferred type keeps leading zeros and plus signs: declare the column)"
        )
    if len(proven) > 1:
        steps = (f"case when not {matches(X, CONTESTED)} then {X} end", *steps)
        complaint += f' with the decimal mark "{mark}" (the column has both marks: set read.decimal)'
    return Reading(target, steps, complaint, findings={"decimal": proven[0]} if len(proven) == 1 else {})


def _are_codes(numbers: list[str], mark: str | None, clues: Clues) -> bool:
    fractions = [number for number in numbers if mark and mark in number and "e" not in number.lower()]
    if not clues.plain_numbers and len({n.rstrip("0") for n in fractions}) < len(fractions):
        return True  # 1.1 and 1.10 are two versions, and would be one number
    has_fractions = any(mark and mark in number for number in numbers)
    return not clues.plain_numbers and not has_fractions and any(map(compiled(_CODE_LIKE).fullmatch, numbers))


def _complaint(target: PgType) -> str:
    if target.name in INTEGERS:
        return f"not a whole number that fits {target}"
    return "not a number" if target == NUMERIC else f"not a number that {target} holds exactly"


def _digits(plain: list[str]) -> tuple[int, int, int]:
    """The most digits before the point, after it, and after it counting trailing zeros."""
    parts = [(f"{Decimal(n):f}" if "e" in n.lower() else n).lstrip("-+0").partition(".") for n in plain]
    fractions = {fraction for _, _, fraction in parts}
    return (
        max((len(whole) for whole, _, _ in parts), default=0),
        max((len(fraction.rstrip("0")) for fraction in fractions), default=0),
        max(map(len, fractions), default=0),
    )


def _steps(target: PgType, spelling: Spelling, whole_digits: int, scale: int) -> tuple[str, ...]:
    """DuckDB's casts round, so a pattern first makes sure that there is nothing to round."""
    plain = spelling.plain_sql()
    if target.name in FLOATS:
        return (when(f"{spelling.pattern()}|{_NOT_FINITE}", plain), *_float_steps(target))
    duck_type, kept = _exact_type(target, whole_digits, scale)
    if duck_type and not spelling.exponent:
        return (when(spelling.pattern(decimals=kept), f"try_cast({plain} as {duck_type})"),)
    steps = (when(spelling.pattern(), plain), *_WITHOUT_EXPONENT)
    fraction = r"\d*" if kept is None else rf"\d{{0,{kept}}}0*"
    whole = rf"\d{{0,{max(target.size - (target.scale or 0), 0)}}}" if target.size else r"\d*"
    return (
        *steps,
        when(rf"[-+]?0*{whole}(?:\.{fraction})?", f"try_cast({X} as {duck_type})" if duck_type else X),
    )


def _exact_type(target: PgType, whole_digits: int, scale: int) -> tuple[str | None, int | None]:
    """DuckDB's type, or None where it has none wide enough; and the decimals that it keeps."""
    if target.name in INTEGERS:
        return target.name, 0
    if target.size:
        scale = target.scale or 0
        fits = 0 <= scale <= target.size <= WIDEST_DECIMAL
        return f"decimal({target.size}, {scale})" if fits else None, max(scale, 0)
    width = next((width for width in (18, WIDEST_DECIMAL) if whole_digits + scale <= width), None)
    return (f"decimal({width}, {scale})", scale) if width else (None, None)


_WITHOUT_EXPONENT = (
    rf"regexp_extract({X}, '^([-+]?)(\d*)\.?(\d*)(?:[eE](.*))?$', ['sign', 'whole', 'fraction', 'power'])",
    f"{{'sign': {X}.sign, 'digits': nullif({X}.whole || {X}.fraction, ''),"
    f" 'point': length({X}.whole) + coalesce(try_cast({X}.power as integer), 0)}}",
    f"{X}.sign || case when {X}.point <= 0 then '0.' || repeat('0', -{X}.point) || {X}.digits"
    f" when {X}.point >= length({X}.digits) then rpad({X}.digits, {X}.point::integer, '0')"
    f" else left({X}.digits, {X}.point) || '.' || substr({X}.digits, {X}.point + 1) end",
)


def _float_steps(target: PgType) -> tuple[str, ...]:
    """A float is exact when it agrees with the text in every digit that the text has."""
    duck_type, safe_digits = FLOATS[target.name]
    text, number = f"{X}.text", f"{X}.number"

    def digits(of: str) -> str:
        return f"trim(regexp_replace({of}, '[eE].*|[^0-9]', '', 'g'), '0')"

    rounded = f"printf('%.*e', least(greatest(length({digits(text)}) - 1, 0), 100), {number})"
    is_short = f"strlen({text}) <= {safe_digits} and not contains({text}, 'e') and not contains({text}, 'E')"
    is_exact = f"isfinite({number}) and {digits(text)} in ({digits(f'{number}::varchar')}, {digits(rounded)})"
    return (
        f"{{'text': {X}, 'number': try_cast({X} as {duck_type})}}",
        f"case when {is_short} then {number} when {number}::varchar = {text} then {number}"
        f" when {is_exact} or {matches(text, _NOT_FINITE)} then {number} end",
    )
