"""Dates and times: the order of day and month, the clock, and the zone."""

import calendar
import re
from dataclasses import dataclass, replace

from tablefeed.coerce.reading import NOTHING, Clues, Reading, Values, X, compiled, fitting, weight, when
from tablefeed.errors import RunError
from tablefeed.pipeline.pgtype import PgType
from tablefeed.read.engine import literal, matches

MOMENT_TYPES = ("date", "timestamp", "timestamptz")

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_YEAR = r"[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9]"
_LIKELY_YEAR = r"(?:1[5-9]|2[0-2])\d\d|9999|0001"  # others are part numbers more often than dates
_DAY, _MONTH = r"0?[1-9]|[12]\d|3[01]", r"0?[1-9]|1[0-2]"
_MONTH_NAME = "(?i:sept|" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + ")"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-zA-Z]{0,6},? )?"
_OFFSET = r"[-+](?:0\d|1[0-5])(?::?[0-5]\d)?"
_CLOCK = r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)? ?(?:([aApP])\.?[mM]\.?)?"
_CLOCK_PARTS = ("hour", "minute", "second", "fraction", "half")
_TIME_OF_DAY = rf"(?:(?:,? +|T){_CLOCK} ?(Z|UTC|GMT|{_OFFSET})?)?"
_ISO_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.{fraction})?)?"


@dataclass(frozen=True)
class _Form:
    pattern: str  # has three groups; YEAR stands for the years allowed
    order: tuple[str, str, str]
    example: str
    format: str | None = None

    def whole(self, clues: Clues) -> str:
        return self.pattern.replace("YEAR", _LIKELY_YEAR if clues.inferred else _YEAR) + _TIME_OF_DAY


_YMD, _DMY, _MDY = ("year", "month", "day"), ("day", "month", "year"), ("month", "day", "year")
_YEAR_FIRST = _Form(rf"(YEAR)[-/.]({_MONTH})[-/.]({_DAY})", _YMD, "2024-01-31")
_DAY_FIRST = _Form(rf"({_DAY})[-/.]({_MONTH})[-/.](YEAR)", _DMY, "31/01/2024", "%d/%m/%Y")
_MONTH_FIRST = _Form(rf"({_MONTH})[-/.]({_DAY})[-/.](YEAR)", _MDY, "01/31/2024", "%m/%d/%Y")
_COMPACT = _Form(rf"({_LIKELY_YEAR})(0[1-9]|1[0-2])(\d\d)", _YMD, "20240131")
_FORMS = (
    _YEAR_FIRST,
    _DAY_FIRST,
    _MONTH_FIRST,
    _Form(
        rf"{_WEEKDAY}({_DAY})(?:st|nd|rd|th|\.)?[-/ ]?({_MONTH_NAME})[.,]?[-/ ]?(YEAR)", _DMY, "31 Jan 2024"
    ),
    _Form(rf"{_WEEKDAY}({_MONTH_NAME})\.?[-/ ]({_DAY})(?:st|nd|rd|th)?,?[-/ ](YEAR)", _MDY, "Jan 31, 2024"),
)


def moment_reading(target: PgType | None, values: Values, clues: Clues) -> Reading | None:
    """With no target, gives the type that takes every value, or None."""
    if clues.format:
        return _formatted(target, clues.format, clues)
    iso = _iso(clues, "any", None)
    found = {_YEAR_FIRST: fitting(iso, values)}
    is_iso = len(found[_YEAR_FIRST]) == len(values)
    if not is_iso:
        forms = _FORMS if clues.inferred else (*_FORMS, _COMPACT)
        others = found[_YEAR_FIRST]
        found = {form: fitting(form.whole(clues), values) for form in forms}
        if clues.day_first is not None:
            found[_MONTH_FIRST if clues.day_first else _DAY_FIRST] = []
        is_iso = len(others) == len(found[_YEAR_FIRST])
    typed_by_hand = {form: weight(texts, values) for form, texts in found.items() if texts}
    if clues.real_dates and len(typed_by_hand) > 1:
        typed_by_hand.pop(_YEAR_FIRST, None)
    form = max(typed_by_hand, key=typed_by_hand.__getitem__, default=_YEAR_FIRST)
    moments = {*found[form], *found[_YEAR_FIRST]}
    if target is None and len(moments) < len(values):
        return None
    zoned = set(fitting(rf".*:\d.*(?:Z|UTC|GMT|{_OFFSET})", dict.fromkeys(moments, 1)))
    naive = moments - zoned
    if target is None:
        if zoned and naive and not clues.timezone:
            return None
        has_clock = any(":" in value for value in moments)
        target = PgType(
            "timestamptz" if zoned or (has_clock and clues.timezone) else "timestamp" if has_clock else "date"
        )
    if target.name == "timestamptz" and not clues.timezone and weight(naive, values) > weight(zoned, values):
        return _without_zone(target, min(naive))
    complaint = f"not {_kind(target, clues)} written like {form.example}"
    steps = [] if form == _YEAR_FIRST and is_iso else _to_iso(form, clues)
    findings = {}
    if form in (_DAY_FIRST, _MONTH_FIRST):
        rival = _MONTH_FIRST if form == _DAY_FIRST else _DAY_FIRST
        ours, theirs = set(found[form]), set(found[rival])
        contested = sorted(value for value in ours & theirs if len(set(_day_and_month(value))) == 2)
        if contested and ours == theirs:
            return _without_order(target, contested[0])
        if ours == theirs or theirs - ours:  # nothing proves the order, or the column has both
            complaint += " (day and month come in both orders: give the column a format)" * bool(
                theirs - ours
            )
            has_two = (
                f"{matches(X, (form if ours == theirs else rival).whole(clues))} and {_part(1)} <> {_part(2)}"
            )
            steps.insert(0, f"case when not ({has_two}) then {X} end")
        elif (
            all(":" not in value for value in ours)
            and len(marks := set(re.sub(r"\d", "", "".join(ours)))) == 1
        ):
            findings["format"] = (form.format or "").replace("/", marks.pop())
    return Reading(target, (*steps, *_from_iso(target, clues)), complaint, findings=findings)


def time_reading(target: PgType, values: Values) -> Reading:
    clock = _ISO_CLOCK.format(fraction=_fraction(target))
    if target.name == "timetz":
        return Reading(
            target, (when(f"{clock}(?:Z|{_OFFSET})"),), "not a time with an offset, like 13:45:00+01"
        )
    steps = [when(clock, f"try_cast({X} as time)")]
    if len(fitting(clock, values)) < len(values):
        steps[:0] = [_extract(_CLOCK, _CLOCK_PARTS), _clock_sql()]
    return Reading(target, tuple(steps), f"not a time of day that fits {target}, written like 13:45:00")


def _day_and_month(value: str) -> list[int]:
    return [int(part) for part in compiled(r"[-/.]").split(value)[:2]]


def _part(number: int) -> str:
    return rf"try_cast(regexp_extract({X}, '^(\d+).(\d+)', {number}) as integer)"


def _without_order(target: PgType, value: str) -> Reading:
    first, second = _day_and_month(value)
    either = f"could be {first} {calendar.month_name[second]} or {second} {calendar.month_name[first]}."
    mark = value.lstrip("0123456789")[0]
    clock = ("", " %H:%M", " %H:%M:%S")[min(value.count(":"), 2)]
    advice = f'Give the column a format, such as  format: "%d{mark}%m{mark}%Y{clock}",'
    advice += "  or set read.day_first (--day-first or --month-first)."
    return Reading(target, (NOTHING,), doubt=(value, f"{either} {advice}"))


def _without_zone(target: PgType, value: str) -> Reading:
    advice = "has no time zone, and timestamptz needs one. Set read.timezone (or --timezone), such as UTC."
    return Reading(target, (NOTHING,), doubt=(value, advice))


def _kind(target: PgType, clues: Clues) -> str:
    if target.name == "date":
        return "a date"
    if clues.timezone:
        return f"one moment in {clues.timezone} that fits {target},"
    return f"a {target} {'with' if target.name == 'timestamptz' else 'without'} an offset,"


def _fraction(target: PgType | None) -> str:
    digits = 6 if target is None or target.size is None else target.size
    return rf"\d{{1,{digits}}}0*" if digits else "0+"


def _iso(clues: Clues, zone: str, target: PgType | None) -> str:
    """What DuckDB's casts read exactly. `zone` is "any", "none" or "needed"."""
    day = rf"(?:{_LIKELY_YEAR if clues.inferred else _YEAR})-\d\d-\d\d"
    clock = _ISO_CLOCK.format(fraction=_fraction(target))
    if target and target.name == "date":
        clock = r"00:00(?::00(?:\.0+)?)?"
    offset = {"any": f"(?:Z|{_OFFSET})?", "none": "", "needed": f"(?:Z|{_OFFSET})"}[zone]
    return f"{day}(?:[ T]{clock}{offset})" + ("" if zone == "needed" else "?")


def _extract(pattern: str, names: tuple[str, ...]) -> str:
    return f"regexp_extract({X}, {literal(f'^{pattern}$')}, {list(names)})"


def _clock_sql() -> str:
    hour = f"try_cast({X}.hour as integer)"
    on_24 = (
        f"case when {X}.half = '' then {hour}"
        f" when {hour} between 1 and 12 then {hour} % 12 + if(lower({X}.half) = 'p', 12, 0) end"
    )
    return (
        f"lpad(({on_24})::varchar, 2, '0') || ':' || {X}.minute || ':' || lpad({X}.second, 2, '0')"
        f" || if({X}.fraction = '', '', '.' || {X}.fraction)"
    )


def _to_iso(form: _Form, clues: Clues) -> list[str]:
    """A date with its year first has one reading, so it is taken beside any other form."""
    names = (*_CLOCK_PARTS, "zone")
    parts = _extract(form.whole(clues), (*form.order, *names))
    if form != _YEAR_FIRST:
        year_first = _YEAR_FIRST.whole(clues)
        parts = f"case when {matches(X, year_first)} then {_extract(year_first, (*_YMD, *names))} else {parts} end"
    named_month = f"list_position({[name[:3] for name in _MONTHS]}, lower(left({X}.month, 3)))::varchar"
    month = f"case when {X}.month >= 'A' then {named_month} else {X}.month end"
    zone = f"if({X}.zone in ('UTC', 'GMT'), 'Z', {X}.zone)"
    day = f"nullif({X}.year, '') || '-' || lpad({month}, 2, '0') || '-' || lpad({X}.day, 2, '0')"
    return [parts, f"{day} || case when {X}.hour = '' then '' else ' ' || {_clock_sql()} || {zone} end"]


def _from_iso(target: PgType, clues: Clues) -> list[str]:
    if target.name == "date":
        return [when(_iso(clues, "any", target), f"try_cast({X} as date)")]
    naive, zoned = (matches(X, _iso(clues, zone, target)) for zone in ("none", "needed"))
    local = f"case when {naive} then try_cast({X} as timestamp) end"
    instant = f"case when {zoned} then try_cast({X} as timestamptz) end"
    if not clues.timezone:
        return [local if target.name == "timestamp" else instant]
    zone = literal(clues.timezone)
    if target.name == "timestamp":
        return [f"coalesce({local}, timezone({zone}, {instant}))"]
    if clues.timezone == "UTC":
        return [f"coalesce({instant}, ({local})::timestamptz)"]

    def clock_shows(minutes: int) -> str:
        return f"timezone({zone}, make_timestamptz(epoch_us({X}.placed) + {minutes * 60_000_000})) = {X}.wall"

    # When clocks change, a local time is either skipped or comes twice. Both would need a guess.
    is_unique = " and not ".join(
        [clock_shows(0), *(clock_shows(minutes) for minutes in (-120, -60, -30, 60))]
    )
    return [
        f"{{'wall': {local}, 'instant': {instant}}}",
        f"struct_insert({X}, placed := timezone({zone}, {X}.wall))",
        f"case when {X}.instant is not null then {X}.instant when {is_unique} then {X}.placed end",
    ]


def _formatted(target: PgType | None, written: str, clues: Clues) -> Reading:
    unit = {"epoch": 1_000_000, "epoch_ms": 1000}.get(written)
    has_zone = bool(unit or re.search("%[zZ]", written))
    has_clock = bool(re.search("%-?[HIXTc]", written))
    has_date = bool(unit or re.search("%-?[YyGxc]", written))
    target = target or PgType(
        "timestamptz" if has_zone else "time" if not has_date else "timestamp" if has_clock else "date"
    )
    if not has_date and target.name != "time":
        raise RunError(f'The format "{written}" has no year, so it cannot give a {target}. Add %Y or %y.')
    if unit:
        micros = f"(try_cast({X} as decimal(24, 6)) * {unit})::bigint"
        text = when(
            r"-?\d{1,11}(?:\.\d{1,6})?" if written == "epoch" else r"-?\d{1,14}(?:\.\d{1,3})?",
            f"make_timestamptz({micros})::varchar",
        )
    else:
        # strptime takes the word epoch for a date, and 24 for a year of four digits.
        parsed = f"try_strptime({X}, {literal(written)})"
        # It also takes BST for Bangladesh, and where codes touch it reads 130 as 13:00.
        text = when(r".*\d.*(?:UTC|GMT)(?:[^-+].*)?" if "%Z" in written else r".*\d.*", f"{parsed}::varchar")
        if re.search("%[YymdHIMSj]%[YymdHIMSj]", written) and not re.search("%[zZfgn]", written):
            text = f"case when length(strftime({parsed}, {literal(written)})) = length({X}) then {text} end"
    clues = replace(clues, inferred=False)
    complaint = f'not a {target} in the format "{written}"'
    if target.name == "time":
        return Reading(target, (f"substr({text}, 12)", *time_reading(target, {}).steps), complaint)
    if target.name == "timestamptz" and not has_zone and not clues.timezone:
        return _without_zone(target, written)
    if has_zone and target.name == "date" and not unit:
        # The day as it is written, whatever day it then is in UTC.
        text = text.replace(f"try_strptime({X}", f"try_strptime(regexp_replace({X}, '{_OFFSET}$', '+00')")
    text = f"nullif(regexp_replace({text}, '^0.*', ''), '')"
    steps = (f"coalesce({text}, {X})" if clues.real_dates else text, *_from_iso(target, clues))
    return Reading(target, steps, complaint)
