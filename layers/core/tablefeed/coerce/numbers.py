"""Numbers: whether a type holds a value exactly, and the SQL that converts it."""

from dataclasses import replace
from decimal import Decimal

from tablefeed.coerce.amounts import find_amounts
from tablefeed.coerce.decimal_mark import AMBIGUOUS, DecimalMark, settle_mark
from tablefeed.coerce.number_spelling import Spelling
from tablefeed.coerce.reading import NOTHING, Clues, Reading, Values, X, compiled, fitting, when
from tablefeed.pgtype import BIGINT, INTEGERS, NUMERIC, PgType
from tablefeed.sql import matches

FLOATS = {"real": ("float", 6), "double precision": ("double", 15)}  # DuckDB's name, and the digits it keeps
WIDEST_DECIMAL = 38  # DuckDB's limit in digits; wider values are passed along as text

_NOT_FINITE = "(?i:[-+]?inf(?:inity)?|nan)"
_CODE = r"[-−]?\d+(?:(?: \d+)+|[eE]\d+|(?:\.\d+){3,})"  # 555 123 456, 12E3, 192.168.100.200


def number_reading(target: PgType | None, values: Values, clues: Clues) -> Reading | None:
    """With no `target`, infers the narrowest type that fits every value, or returns None."""
    amounts = find_amounts(values, clues)
    values, clues = amounts.as_numbers(values), replace(clues, scan=clues.scan.after(amounts.steps))
    if target is None and not _may_be_numbers(values, clues):
        return None
    mark = settle_mark(values, clues, is_integer=bool(target and target.name in INTEGERS))
    if mark.doubt:
        return Reading(target or NUMERIC, (NOTHING,), doubt=mark.doubt)
    widest, refused = Spelling.widest(mark.decimal, clues), _refused(mark, clues)
    numbers = [value for value in fitting(widest.pattern(), values) if value.strip("-+−.,")[:1].isdigit()]
    spelling = widest.narrowed_to(numbers)
    may_need_refusing = (
        clues.is_key or mark.is_mixed or spelling.exponent or set(spelling.separators) & {" ", "."}
    )
    if refused and may_need_refusing:
        numbers = [number for number in numbers if not compiled(refused).fullmatch(number)]
    if target is None and len(numbers) < len(values):
        return None
    normalized = spelling.normalized(numbers)
    whole_digits, needed_scale, written_scale = _digits(normalized)
    fits_bigint = whole_digits < 19 or all(-(2**63) <= Decimal(number) < 2**63 for number in normalized)
    if target is None:
        is_whole = not written_scale and not spelling.exponent
        if not clues.plain_numbers and (not fits_bigint if is_whole else clues.is_key):
            return None  # too long for bigint, or a key such as 1.1: these are identifiers
        target = BIGINT if is_whole and fits_bigint else NUMERIC
        distinct = (
            replace(spelling, mark=None) if target == BIGINT else _keeping_distinct(spelling, numbers, clues)
        )
        if distinct is None:
            return None
        spelling = distinct
    elif clues.inferred and target == BIGINT and (needed_scale or not fits_bigint):
        target = NUMERIC  # the table's column widens
    steps = [*amounts.steps, *_steps(target, spelling, whole_digits, written_scale)]
    if refused and may_need_refusing:
        steps.insert(len(amounts.steps), f"case when not {matches(X, refused)} then {X} end")
    complaint = _complaint(target) + _explanation(values, mark, clues)
    if amounts.has_other_currencies:
        complaint += f" in {amounts.currency}, the column's currency"
    findings = {}
    if mark.decimal and (mark.is_proved or clues.remembered.decimal_mark):
        findings = {"decimal": mark.decimal} | ({"thousands": "shown"} if mark.shows_thousands else {})
    learned = {"currency": amounts.currency} if amounts.currency else {}
    if mark.decimal and not (clues.plain_numbers or mark.is_mixed):
        learned["decimal_mark"] = mark.decimal
    return Reading(target, tuple(steps), complaint, findings=findings, learned=learned)


def _may_be_numbers(values: Values, clues: Clues) -> bool:
    either = "|".join(Spelling.widest(mark, clues).pattern() for mark in ".,")
    return all(map(compiled(either).fullmatch, values))


def _refused(mark: DecimalMark, clues: Clues) -> str:
    """A pattern for values that look like numbers but may mean something else, and so are refused."""
    patterns = [AMBIGUOUS] * mark.is_mixed
    if clues.inferred and not clues.plain_numbers:
        patterns.append(_CODE)
        if clues.is_key and mark.decimal:
            patterns.append(rf".*[{mark.decimal}]\d*0")  # the key 1.10 would overwrite 1.1
    return "|".join(patterns)


def _explanation(values: Values, mark: DecimalMark, clues: Clues) -> str:
    if mark.is_mixed:
        return f' with the decimal mark "{mark.decimal}" (the column has both marks: set read.decimal)'
    if clues.inferred and fitting(rf"(?:\+|-?0)\d.*|{_refused(mark, clues) or _CODE}", values):
        return " as it is written (its type was inferred, and would alter the value: declare the column)"
    other = Spelling.widest("," if mark.decimal == "." else ".", clues).pattern()
    own = Spelling.widest(mark.decimal, clues).pattern()
    if mark.decimal and set(fitting(other, values)) - set(fitting(own, values)):
        return f' with the decimal mark "{mark.decimal}" (see read.decimal)'
    return ""


def _keeping_distinct(spelling: Spelling, numbers: list[str], clues: Clues) -> Spelling | None:
    """None if the column has both 1.1 and 1.10, which are probably versions and would become one number.

    Most files pad all fractions with zeros, or none. A stricter pattern then rules this out without a full
    scan.
    """
    mark = spelling.mark
    if clues.plain_numbers or clues.remembered.decimal_mark or not mark:
        return spelling
    fractions = {number.partition(mark)[2] for number in numbers if "e" not in number.lower()} - {""}
    lengths = set(map(len, fractions))
    if len(lengths) == 1 and not spelling.exponent:
        return replace(spelling, fraction=rf"\d{{{max(lengths)}}}")
    if lengths and not spelling.exponent and not any(f.endswith("0") for f in fractions - {"0"}):
        return replace(spelling, fraction=rf"(?:\d{{0,{max(lengths) - 1}}}[1-9]|0)")
    is_fraction = matches(X, rf"[^eE]*[{mark}]\d+")
    texts, distinct = clues.scan.ask(
        *(f"count(distinct {of}) filter (where {is_fraction})" for of in (X, f"rtrim({X}, '0')"))
    )
    return spelling if texts == distinct else None


def _complaint(target: PgType) -> str:
    if target.name in INTEGERS:
        return f"not a whole number that fits {target}"
    return "not a number" if target == NUMERIC else f"not a number that {target} holds exactly"


def _digits(normalized: list[str]) -> tuple[int, int, int]:
    """The most digits before the point, after it, and after it counting trailing zeros."""
    parts = [(f"{Decimal(n):f}" if "e" in n.lower() else n).lstrip("-+0").partition(".") for n in normalized]
    fractions = {fraction for _, _, fraction in parts}
    return (
        max((len(whole) for whole, _, _ in parts), default=0),
        max((len(fraction.rstrip("0")) for fraction in fractions), default=0),
        max(map(len, fractions), default=0),
    )


def _steps(target: PgType, spelling: Spelling, whole_digits: int, scale: int) -> tuple[str, ...]:
    """DuckDB's casts round, so a pattern first makes sure that there is nothing to round."""
    normalized = spelling.normalized_sql()
    if target.name in FLOATS:
        return (when(f"{spelling.pattern()}|{_NOT_FINITE}", normalized), *_float_steps(target))
    duck_type, kept = _exact_type(target, whole_digits, scale)
    if duck_type and not spelling.exponent:
        if target == NUMERIC and not spelling.fraction:  # even 1.500 after 1.5 must raise the scale
            spelling = replace(spelling, fraction=rf"\d{{1,{kept}}}" if kept else r"[^\s\S]")
        return (when(spelling.pattern(decimals=kept), f"try_cast({normalized} as {duck_type})"),)
    steps = (when(spelling.pattern(), normalized), *_WITHOUT_EXPONENT)
    fraction = r"\d*" if kept is None else rf"\d{{0,{kept}}}0*"
    whole = rf"\d{{0,{max(target.size - (target.scale or 0), 0)}}}" if target.size else r"\d*"
    cast = f"try_cast({X} as {duck_type})" if duck_type else X
    return (*steps, when(rf"[-+]?0*{whole}(?:\.{fraction})?", cast))


def _exact_type(target: PgType, whole_digits: int, scale: int) -> tuple[str | None, int | None]:
    """Returns the DuckDB type (None if none is wide enough) and the number of decimals that it keeps."""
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


def significant_digits(text: str) -> str:
    """SQL that gives 125 for both 0.01250 and 1.25e-2."""
    return f"trim(regexp_replace({text}, '[eE].*|[^0-9]', '', 'g'), '0')"


def _float_steps(target: PgType) -> tuple[str, ...]:
    """Accepts a value only if the float, printed to as many digits as the text has, gives the same digits."""
    duck_type, safe_digits = FLOATS[target.name]
    text, number = f"{X}.text", f"{X}.number"
    written, stored = significant_digits(text), significant_digits(f"{number}::varchar")
    rounded = f"printf('%.*e', least(greatest(length({written}) - 1, 0), 100), {number})"
    is_short = f"strlen({text}) <= {safe_digits} and not contains({text}, 'e') and not contains({text}, 'E')"
    is_exact = f"isfinite({number}) and {written} in ({stored}, {significant_digits(rounded)})"
    return (
        f"{{'text': {X}, 'number': try_cast({X} as {duck_type})}}",
        f"case when {is_short} then {number} when {number}::varchar = {text} then {number}"
        f" when {is_exact} or {matches(text, _NOT_FINITE)} then {number} end",
    )
