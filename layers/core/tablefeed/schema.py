"""What a destination table can take, as reading and transforming need to know it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tablefeed.pgtype import PgType


@dataclass(frozen=True)
class ExistingColumn:
    """A column of an existing table."""

    name: str
    type: PgType | None  # None where two tables disagree
    required: bool = False
    inferred: bool = False  # tablefeed chose the type
    automatic: bool = False  # a serial or identity column
    is_empty: bool = False  # it is text only because it has no values yet; the first ones set its type
    declared_as: tuple[str, ...] = ()  # the declared types that tablefeed has already applied

    def follows(self, declared: PgType) -> bool:
        """Whether to change to the declared type. Each is applied once, so a later manual ALTER is kept."""
        return (self.inferred or bool(self.declared_as)) and str(declared) not in self.declared_as


@dataclass(frozen=True)
class TableShape:
    """What a destination can take."""

    columns: Sequence[ExistingColumn] | None = None  # None for a file, or a table that is yet to be created
    takes_new: bool = True  # it accepts new columns that only the batch has
    takes_declared: bool = True  # it accepts new columns that the pipeline declares
    computed: Sequence[str] = field(default_factory=list)  # columns that Postgres fills itself
