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
    automatic: bool = False  # Postgres numbers it
    is_empty: bool = False  # text for lack of values, so the first ones choose its type
    declared_as: tuple[str, ...] = ()  # the declarations that tablefeed has acted on

    def follows(self, declared: PgType) -> bool:
        """Each declaration is acted on once, so that a load never undoes what someone has altered since."""
        return (self.inferred or bool(self.declared_as)) and str(declared) not in self.declared_as


@dataclass(frozen=True)
class TableShape:
    """What a destination can take."""

    columns: Sequence[ExistingColumn] | None = None  # None for a file, or a table that is yet to be created
    takes_new: bool = True  # columns that only the batch has
    takes_declared: bool = True  # new columns that the pipeline declares
    computed: Sequence[str] = field(default_factory=list)  # columns that Postgres fills itself
