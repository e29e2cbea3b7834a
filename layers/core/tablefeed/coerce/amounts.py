"""Amounts as accountants write them: $4.50, (18.40) and 18,40-."""

import re
from dataclasses import dataclass

from tablefeed.coerce.reading import Clues, Values, X, compiled
from tablefeed.sql import literal

_CURRENCY = r"(?:US|[ARCS]|AU|CA|NZ|HK|MX)?[$]|[€£¥₹₩₽₺₪₫₱฿]"
_SPACE = "[ \u00a0\u202f]*"
_NEGATIVE = r"^\(([\d.,].*)\)$|^([\d.,].*?) ?-$"


@dataclass(frozen=True)
class Amounts:
    currency: str | None
    has_other_currencies: bool
    replacements: list[tuple[str, str]]  # (regex, replacement) pairs that work in both Python and SQL

    def as_numbers(self, values: Values) -> Values:
        for pattern, replacement in self.replacements:
            values = {compiled(pattern).sub(replacement, value, 1): count for value, count in values.items()}
        return values

    @property
    def steps(self) -> list[str]:
        return [f"regexp_replace({X}, {literal(old)}, {literal(new)})" for old, new in self.replacements]


def find_amounts(values: Values, clues: Clues) -> Amounts:
    """A column may have only one currency: the one in earlier batches, or else its most common one."""
    if clues.inferred or clues.plain_numbers:
        return Amounts(None, False, [])
    text = "\n".join(values)
    signs = list(dict.fromkeys(compiled(_CURRENCY).findall(text)))
    currency = clues.remembered.currency or next(iter(signs), None)
    if len(signs) > 1 and not clues.remembered.currency:
        counts = clues.scan.count(
            f"regexp_extract({X}, {literal(_CURRENCY)}) = {literal(sign)}" for sign in signs
        )
        currency = max(signs, key=lambda sign: counts[signs.index(sign)][0])
    replacements = []
    if currency and currency in signs:
        sign = re.escape(currency)
        replacements.append((rf"^([-+−(]?){sign}{_SPACE}|{_SPACE}{sign}([-)]?)$", r"\1\2"))
    if ")" in text or re.search(r"[^\neE]-", text):
        replacements.append((_NEGATIVE, r"-\1\2"))
    return Amounts(currency, bool(set(signs) - {currency}), replacements)
