"""Untyped rows: what every format is read into, so that typing exists once."""

from dataclasses import dataclass, field
from typing import Literal

from tablefeed.cells.places import Places
from tablefeed.errors import RunError
from tablefeed.pgtype import PgType

SAMPLE_ROWS = 1000

Family = Literal["boolean", "number", "moment"]
ANY_FAMILY: tuple[Family, ...] = ("boolean", "number", "moment")


def trimmed(text: str, tabs: bool = True, keep_empty: bool = False) -> str:
    """NULL where nothing is left. Trimming costs ten times what looking does, and most values need none."""
    padded = f"{text} < '!' or suffix({text}, ' ')" + f" or suffix({text}, '\t')" * tabs
    rest = f"trim({text}, ' \t')"
    is_blank = f"not regexp_matches({text}, '[^ \t]')" + f" and {text} <> ''" * keep_empty
    return f"case when {padded} then (case when {is_blank} then null else {rest} end) else {text} end"


def markless(number: str) -> str:
    """Spells a real number as 1234e-3, which reads the same whatever decimal mark the text beside it has."""
    digits = rf"regexp_replace(regexp_replace({number}, '\.|[eE].*', '', 'g'), '^(-?)0+(\d)', '\1\2')"
    power = rf"coalesce(try_cast(regexp_extract({number}, '[eE](.*)', 1) as integer), 0)"
    decimals = rf"length(regexp_extract({number}, '\.(\d*)', 1))"
    return f"if(contains({number}, '.'), {digits} || printf('e%+d', {power} - {decimals}), {number})"


@dataclass(frozen=True)
class Field:
    """One column. Its attributes that hold SQL are expressions over the relation of its Cells."""

    name: str
    header: str
    text: str  # SQL: the cell as text
    bare: str | None = None  # SQL: without padding, and NULL when empty; by default made from `text`
    untrimmed: str | None = None  # SQL: a cheaper `bare` for streaming; it may leave padding, which fails
    json: str | None = None  # SQL: the cell as JSON, where the format has that
    flaw: str | None = None  # SQL: why the cell cannot be loaded as any type, or NULL
    shown: str = "null"  # SQL: the value of a cell with a flaw
    native: str | None = None  # SQL: the value, where the format has types
    native_type: str = ""  # DuckDB's name for that type
    own_type: PgType | None = None  # the type that the format gives it
    checked: bool = False  # `native` has been through typing as `own_type` already
    infers: tuple[Family, ...] = ()
    plain_numbers: bool = False  # the format spells the numbers, not a person
    mixed_numbers: bool = False  # some cells are real numbers, which `bare` gives markless
    real_dates: bool = False  # some cells are dates in their own right, given here in ISO form
    is_sparse: bool = False  # a JSON key that some records lack


@dataclass
class Cells:
    name: str  # for messages
    fields: list[Field]
    relation: str  # SQL, fit to follow FROM
    rows: int | None  # in the relation; None when only running it would tell
    sample: str | None = None  # a relation of the same shape, spread over the rows
    places: Places = field(default_factory=Places)
    ordinal: str | None = None  # SQL: the row's ordinal in `places`, where that is not its position
    filler: str | None = None  # SQL: true for a row that is not data, such as bare separators
    faulty_rows: int = 0  # rejected before typing, and not in the relation
    first_total_line: int | None = None  # of a row among the data that starts with the word total
    delimiter: str | None = None
    positional: bool = False  # there was no header
    has_optional_keys: bool = False  # JSON objects, whose writer may leave out a key that has no value
    findings: dict[str, object] = field(default_factory=dict)  # as `read:` settings

    def require_rows(self, count: int) -> None:
        """The net under every reader: the rows that were found in the bytes must all come out of DuckDB."""
        if self.rows is not None and count != self.rows:
            raise RunError(
                f"{self.name} has {self.rows:,} rows, and {count:,} were read. This is a fault in tablefeed; "
                "please report it. Until then, the file may load if it is saved in another format."
            )


def bare(field: Field) -> str:
    return field.bare or trimmed(field.text)
