"""Reads dates and times: whether the day or the month comes first, the time of day, and the zone."""

import re
from calendar import month_name
from dataclasses import dataclass, replace

from tablefeed.coerce.reading import NOTHING, Clues, Doubt, Reading, Values, X, are_typos, fitting, when
from tablefeed.errors import RunError
from tablefeed.pgtype import PgType
from tablefeed.sql import literal, matches

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_YEAR = r"[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9]"
_LIKELY_YEAR = r"(?:1[5-9]|2[0-2])\d\d|9999|0001"  # other "years" are usually part numbers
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
_ORDERS = (_MONTH_FIRST, _DAY_FIRST)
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
    """With no `target`, infers a type that fits every value, and returns None if there is none."""
    if clues.format:
        return _formatted(target, clues.format, clues)
    found = {_YEAR_FIRST: fitting(_iso(clues, "any", None), values)}
    is_iso = len(found[_YEAR_FIRST]) == len(values)
    if not is_iso:
        forms = [*_FORMS] if clues.inferred else [*_FORMS, _COMPACT]
        if clues.day_first is not None:
            forms.remove(_ORDERS[not clues.day_first])
        in_iso = found[_YEAR_FIRST]
        found = {form: fitting(form.whole(clues), values) for form in forms}
        is_iso = len(in_iso) == len(found[_YEAR_FIRST])
    if target is None and len(set().union(*found.values())) < len(values):
        return None
    choice = _choose_form({form: set(texts) for form, texts in found.items() if texts}, clues)
    form = choice.form
    moments = {*found[form], *found[_YEAR_FIRST]}
    zoned = set(fitting(rf".*:\d.*(?:Z|UTC|GMT|{_OFFSET})", dict.fromkeys(moments, 1)))
    naive = moments - zoned
    steps = [] if form == _YEAR_FIRST and is_iso else _to_iso(form, clues)
    if target is None:
        if len(moments) < len(values) or (zoned and naive and not clues.timezone):
            return None
        has_clock = any(":" in value for value in moments)
        target = PgType(
            "timestamptz" if zoned or (has_clock and clues.timezone) else "timestamp" if has_clock else "date"
        )
        if not has_clock:  # any time later in the file, even 00:00, must make it a timestamp
            steps.insert(0, f"case when not contains({X}, ':') then {X} end")
    if target.name == "timestamptz" and not clues.timezone and naive and not zoned:
        return _without_zone(target, min(naive))
    if choice.doubt:
        return Reading(target, (NOTHING,), doubt=choice.doubt)
    complaint = f"not {_kind(target, clues)} written like {form.example}"
    findings, learned = {}, {}
    if choice.is_unsettled:
        complaint += " (day and month come in both orders: give the column a format)" * choice.is_mixed
        is_ambiguous = " and ".join(
            [*(matches(X, order.whole(clues)) for order in _ORDERS), f"{_part(1)} <> {_part(2)}"]
        )
        steps.insert(0, f"case when not ({is_ambiguous}) then {X} end")
    elif form in _ORDERS:
        learned["day_first"] = form == _DAY_FIRST
        text = "".join(found[form])
        if ":" not in text and len(separators := set(re.sub(r"\d", "", text))) == 1:
            findings["format"] = (form.format or "").replace("/", separators.pop())
    return Reading(target, (*steps, *_from_iso(target, clues)), complaint, findings=findings, learned=learned)


@dataclass(frozen=True)
class _Choice:
    form: _Form
    is_unsettled: bool = False  # the order is unknown, so a value such as 03/04/2024 must not load
    is_mixed: bool = False
    doubt: Doubt | None = None


def _choose_form(found: dict[_Form, set[str]], clues: Clues) -> _Choice:
    """Picks the most common form. Year-first dates are unambiguous, so they may be mixed with any form."""
    forms = [form for form in found if form != _YEAR_FIRST] or [_YEAR_FIRST]
    if len({form in _ORDERS or form for form in forms}) > 1:
        counts = clues.scan.count(matches(X, form.whole(clues)) for form in forms)
        forms = [max(forms, key=lambda form: counts[forms.index(form)][0])]
    if forms[0] not in _ORDERS or clues.day_first is not None:
        return _Choice(forms[0])
    return _choose_order([found.get(form, set()) for form in _ORDERS], clues)


def _choose_order(found: list[set[str]], clues: Clues) -> _Choice:
    """Decides between month first and day first. Lists are indexed by `day_first`: False, then True."""
    remembered = clues.remembered.day_first
    unambiguous = [found[order] - found[not order] for order in (False, True)]
    proofs = [(len(values), min(values, default="")) for values in unambiguous]
    if all(count for count, _ in proofs) or (remembered is not None and proofs[not remembered][0]):
        reads = [matches(X, form.whole(clues)) for form in _ORDERS]
        proofs = clues.scan.count(f"{reads[order]} and not {reads[not order]}" for order in (False, True))
    order = max((True, False), key=lambda order: (proofs[order][0], order == remembered))
    (supporting, example), (opposing, _) = proofs[order], proofs[not order]
    if remembered is not None and order != remembered:
        now, before = ("day", "month") if order else ("month", "day")
        why = f"has the {now} first, and earlier batches had the {before} first. {_order_advice(example, order)}"
        return _Choice(_ORDERS[order], doubt=Doubt(example, why, contradicts=True))
    if supporting or remembered is not None:
        is_mixed = bool(opposing) and not are_typos(opposing, supporting)
        return _Choice(_ORDERS[order], is_unsettled=is_mixed, is_mixed=is_mixed)
    for value in sorted(found[order]):
        first, second = map(int, re.split(r"[-/.]", value)[:2])
        if first != second:
            either = f"could be {first} {month_name[second]} or {second} {month_name[first]}."
            return _Choice(_ORDERS[order], doubt=Doubt(value, f"{either} {_order_advice(value, order)}"))
    return _Choice(_ORDERS[order], is_unsettled=True)


def time_reading(target: PgType, values: Values) -> Reading:
    clock = _ISO_CLOCK.format(fraction=_fraction(target))
    if target.name == "timetz":
        step = when(f"{clock}(?:Z|{_OFFSET})")
        return Reading(target, (step,), "not a time with an offset, like 13:45:00+01")
    steps = [when(clock, f"try_cast({X} as time)")]
    if len(fitting(clock, values)) < len(values):
        steps[:0] = [_extract(_CLOCK, _CLOCK_PARTS), _clock_sql()]
    return Reading(target, tuple(steps), f"not a time of day that fits {target}, written like 13:45:00")


def _part(number: int) -> str:
    return rf"try_cast(regexp_extract({X}, '^(\d+).(\d+)', {number}) as integer)"


def _order_advice(value: str, day_first: bool) -> str:
    written = (_ORDERS[day_first].format or "").replace("/", value.lstrip("0123456789")[0])
    clock = ("", " %H:%M", " %H:%M:%S")[min(value.count(":"), 2)]
    return (
        f'Give the column a format, such as  format: "{written}{clock}",  '
        "or set read.day_first (--day-first or --month-first)."
    )


def _without_zone(target: PgType, value: str) -> Reading:
    advice = "has no time zone, and timestamptz needs one. Set read.timezone (or --timezone), such as UTC."
    return Reading(target, (NOTHING,), doubt=Doubt(value, advice))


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
    """A pattern for the ISO values that DuckDB casts exactly. `zone` is "any", "none" or "needed"."""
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

    # Around a clock change, a local time may not exist or may occur twice. Both kinds are rejected.
    is_unique = " and not ".join(map(clock_shows, (0, -120, -60, -30, 60)))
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
        # DuckDB's strptime accepts the word "epoch" as a date, and 24 as a four-digit year.
        parsed = f"try_strptime({X}, {literal(written)})"
        # It also reads BST as Bangladesh time, and 130 as 13:00 when codes touch, as in %H%M.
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
        # Keep the date as written, even if it is already another day in UTC.
        text = text.replace(f"try_strptime({X}", f"try_strptime(regexp_replace({X}, '{_OFFSET}$', '+00')")
    text = f"nullif(regexp_replace({text}, '^0.*', ''), '')"
    steps = (f"coalesce({text}, {X})" if clues.real_dates else text, *_from_iso(target, clues))
    return Reading(target, steps, complaint)
