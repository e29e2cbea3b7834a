"""Variables: typed by how their defaults are written, and overridden by text."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from tablefeed.errors import UsageError

Value = bool | int | Decimal | date | str | None

_NUMBER = r"-?(0|[1-9][0-9]*)"


def typed(text: str) -> Value:
    """Reads an unquoted YAML value. Unlike YAML 1.1, `no`, `010` and `12:30` stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(_NUMBER, text):
        return int(text)
    if re.fullmatch(_NUMBER + r"\.[0-9]+", text):
        return Decimal(text)
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        try:
            return date.fromisoformat(text)
        except ValueError:
            return text
    return text


def with_overrides(defaults: Mapping[str, Value], overrides: Mapping[str, str]) -> dict[str, Value]:
    values = dict(defaults)
    for name, text in overrides.items():
        if name not in defaults:
            known = ", ".join(defaults) or "none"
            raise UsageError(f'The pipeline has no variable "{name}". Its variables: {known}.')
        default = defaults[name]
        numeric = type(default) in (int, Decimal)
        value = text if isinstance(default, str) else typed(text)
        if numeric and re.fullmatch(r"[0-9]+", text):
            value = int(text)  # month=03
        fits = type(value) in (int, Decimal) if numeric else type(value) is type(default)
        if default is not None and not fits:
            raise UsageError(f'Variable {name} takes a value like its default, {default}, not "{text}".')
        values[name] = value
    return values
