"""What earlier batches showed about a pipeline's columns, so that every batch is read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Presence = Literal["always", "sometimes", "gone"]


@dataclass(frozen=True)
class Remembered:
    decimal_mark: str | None = None
    day_first: bool | None = None
    currency: str | None = None
    is_text: bool = False  # its values were inferred to be text
    presence: Presence = "always"  # "sometimes" is for a JSON key that some records lack


ColumnMemory = Mapping[tuple[str, str], Remembered]  # by source and column
