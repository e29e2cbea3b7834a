"""Decides whether a column's decimal mark is a point or a comma.

The setting comes first, then values that prove a mark (1,5 or 1,204.5), then earlier batches, and last what
is usual for such a file.
"""

from dataclasses import dataclass

from tablefeed.coerce.number_spelling import OTHER_MARK, Spelling
from tablefeed.coerce.reading import Clues, Doubt, Values, X, are_typos, fitting
from tablefeed.sql import matches

AMBIGUOUS = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 or 1.234: the mark could be decimal or thousands

_ADVICE = 'Set read.decimal (or --decimal) to "." or ",".'
_NAMES = {".": "point", ",": "comma"}

_Found = tuple[int, str]  # a count of values, and one of them


@dataclass(frozen=True)
class DecimalMark:
    decimal: str | None  # None if no value has a decimal mark
    is_proved: bool = False
    shows_thousands: bool = False  # a value such as 1,204.5 proves the thousands mark too
    is_mixed: bool = False  # many values have the other mark, so an ambiguous one could have either
    doubt: Doubt | None = None


@dataclass(frozen=True)
class _Evidence:
    proofs: dict[str, _Found]  # for each decimal mark, the values that are numbers only with that mark
    grouped: dict[str, _Found]  # those of them that have a thousands mark
    ambiguous: dict[str, _Found]  # the values like 1,234, by the mark that they contain
    has_whole_numbers: bool
    has_round_thousands: bool


def settle_mark(values: Values, clues: Clues, is_integer: bool) -> DecimalMark:
    if clues.plain_numbers or clues.decimal:
        return DecimalMark("." if clues.plain_numbers else clues.decimal)
    return _from_sample(values, clues, is_integer) or _weigh(_gather(clues), clues, is_integer)


def _from_sample(values: Values, clues: Clues, is_integer: bool) -> DecimalMark | None:
    """The mark, or None if a full scan is needed. A later value with the other mark is caught as a misfit."""
    marked = {value: count for value, count in values.items() if "." in value or "," in value}
    point, comma = (set(fitting(Spelling.widest(mark, clues).pattern(), marked)) for mark in ".,")
    proved = [(mark, proofs) for mark, proofs in ((".", point - comma), (",", comma - point)) if proofs]
    remembered = clues.remembered.decimal_mark
    if len(proved) > 1 or (clues.wants_proof and marked):
        return None
    if not proved:
        is_customary = not comma or (
            clues.delimiter in (",", None)
            and not (is_integer or clues.neighbours or any("," in v for v in comma))
        )
        return DecimalMark(remembered or ("." if comma else None)) if remembered or is_customary else None
    mark, proofs = proved[0]
    is_grouped = any(OTHER_MARK[mark] in value for value in proofs)
    is_unopposed = not is_integer and not any(OTHER_MARK[mark] in value for value in point | comma)
    is_settled = remembered == mark or (is_unopposed and not remembered)
    return DecimalMark(mark, True, is_grouped) if is_settled else None


def _gather(clues: Clues) -> _Evidence:
    reads = {mark: matches(X, Spelling.widest(mark, clues).pattern()) for mark in ".,"}
    has = {mark: f"contains({X}, '{mark}')" for mark in ".,"}
    proves = {mark: f"{reads[mark]} and not {reads[OTHER_MARK[mark]]}" for mark in ".,"}
    found = clues.scan.count(
        [
            *proves.values(),
            *(f"{has[OTHER_MARK[mark]]} and {proves[mark]}" for mark in ".,"),
            *(f"{has[mark]} and {matches(X, AMBIGUOUS)}" for mark in ".,"),
            matches(X, r"-?\d+"),
            f"suffix({X}, '000') and {matches(X, AMBIGUOUS)}",
        ]
    )
    proofs, grouped, ambiguous = (dict(zip(".,", found[at : at + 2], strict=True)) for at in (0, 2, 4))
    return _Evidence(proofs, grouped, ambiguous, bool(found[6][0]), bool(found[7][0]))


def _weigh(evidence: _Evidence, clues: Clues, is_integer: bool) -> DecimalMark:
    """Picks the mark that most values support, so a few odd values cannot change how the rest are read."""
    remembered, usual = clues.remembered.decimal_mark, _customary_mark(evidence, clues, is_integer)
    proofs = {mark: count for mark, (count, _) in evidence.proofs.items()}
    ambiguous = sum(count for count, _ in evidence.ambiguous.values())
    support = {mark: proofs[mark] + ambiguous * (mark == usual) for mark in ".,"}
    mark = max(".,", key=lambda mark: (support[mark], bool(proofs[mark]), mark == remembered))
    other, is_grouped = OTHER_MARK[mark], bool(evidence.grouped[mark][0])
    is_outnumbered = mark != usual and are_typos(proofs[mark], evidence.ambiguous[other][0])
    if proofs[mark] and not is_outnumbered:
        if remembered == other:
            why = f"has a decimal {_NAMES[mark]}, and earlier batches had a decimal {_NAMES[other]}."
            doubt = Doubt(evidence.proofs[mark][1], f"{why} {_ADVICE}", contradicts=True)
            return DecimalMark(mark, doubt=doubt)
        is_mixed = not are_typos(proofs[other], support[mark])
        return DecimalMark(mark, not is_mixed, is_grouped, is_mixed)
    if not ambiguous:
        return DecimalMark(remembered)
    unproved = remembered or _by_neighbours(evidence, clues, usual)
    if unproved:
        against = OTHER_MARK[unproved]
        if not evidence.grouped[against][0] and are_typos(proofs[against], ambiguous + proofs[unproved]):
            return DecimalMark(unproved)
    value = max(evidence.ambiguous.values())[1]
    either = f"could be {value.replace(',', '.')} or {value.replace(',', '').replace('.', '')}."
    return DecimalMark(".", doubt=Doubt(value, f"{either} {_ADVICE}", contradicts=bool(remembered)))


def _customary_mark(evidence: _Evidence, clues: Clues, is_integer: bool) -> str | None:
    """The decimal mark to assume for 1.234 or 1,234 with no other evidence; None if it would be a guess."""
    has_points, has_commas = (bool(evidence.ambiguous[mark][0]) for mark in ".,")
    commas_are_decimal = clues.delimiter == ";"  # semicolon files come from decimal-comma locales
    if is_integer and not clues.inferred and has_points != has_commas and has_points == commas_are_decimal:
        return "," if has_points else "."
    if has_commas or commas_are_decimal or (is_integer and evidence.has_round_thousands):
        return None
    # Programs write a decimal point. But in a tab or pipe file, 987 beside 1.234 suggests thousands.
    return None if clues.delimiter in ("\t", "|") and evidence.has_whole_numbers else "."


def _by_neighbours(evidence: _Evidence, clues: Clues, usual: str | None) -> str | None:
    """Borrows the other columns' mark where that is safe. Their "7,8" may be a list, and 15.01 a date."""
    theirs = clues.neighbours.get("decimal")
    if theirs in (None, usual):
        return usual
    is_against_usual = clues.delimiter in (",", None) and usual is not None
    may_be_thousands = evidence.ambiguous[theirs][0] and evidence.has_whole_numbers
    may_be_lists = clues.inferred and theirs == "." and evidence.ambiguous[","][0]  # such as rooms 101,102
    if is_against_usual or may_be_thousands or (may_be_lists and "thousands" not in clues.neighbours):
        return None
    return theirs
