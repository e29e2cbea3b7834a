"""Untyped rows. Every format is read into these, so that one piece of code converts types for all."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from tablefeed.cells.places import Places
from tablefeed.errors import RunError
from tablefeed.pgtype import PgType

SAMPLE_ROWS = 1000

Family = Literal["boolean", "number", "moment"]
ANY_FAMILY: tuple[Family, ...] = ("boolean", "number", "moment")


def trimmed(text: str, tabs: bool = True, keep_empty: bool = False) -> str:
    """SQL that trims a cell, or gives NULL if it is blank. It checks first, as trimming costs 10x more."""
    padded = f"{text} < '!' or suffix({text}, ' ')" + f" or suffix({text}, '\t')" * tabs
    rest = f"trim({text}, ' \t')"
    is_blank = f"not regexp_matches({text}, '[^ \t]')" + f" and {text} <> ''" * keep_empty
    return f"case when {padded} then (case when {is_blank} then null else {rest} end) else {text} end"


def markless(number: str) -> str:
    """SQL that rewrites 1.234 as 1234e-3, which reads the same whichever decimal mark the column has."""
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
    untrimmed: str | None = None  # SQL: a cheaper `bare` for streaming; padding that it leaves is a misfit
    json: str | None = None  # SQL: the cell as JSON, where the format has that
    flaw: str | None = None  # SQL: why the cell cannot be loaded as any type, or NULL
    shown: str = "null"  # SQL: the value of a cell with a flaw
    native: str | None = None  # SQL: the value, where the format has types
    native_type: str = ""  # DuckDB's name for that type
    own_type: PgType | None = None  # the type that the format gives it
    checked: bool = False  # `native` has already been converted to `own_type` and checked
    infers: tuple[Family, ...] = ()
    plain_numbers: bool = False  # the numbers are in machine form, as in JSON, so no mark is in doubt
    mixed_numbers: bool = False  # numeric cells are mixed with text; `bare` gives them through `markless`
    real_dates: bool = False  # some cells are typed dates, as in a workbook, given here in ISO form
    is_sparse: bool = False  # a JSON key that some records lack


@dataclass
class Cells:
    name: str  # for messages
    fields: list[Field]
    relation: str  # SQL that can follow FROM
    rows: int | None  # the relation's row count; None if it is unknown until the query runs
    sample: str | None = None  # SQL: a relation with the same columns, and rows from all over the file
    places: Places = field(default_factory=Places)
    ordinal: str | None = None  # SQL: the row's ordinal in `places`, where that is not its position
    filler: str | None = None  # SQL: true for a row that is not data, such as bare separators
    faulty_rows: int = 0  # rejected before typing, and not in the relation
    first_total_line: int | None = None  # the first data row that starts with the word "total"
    delimiter: str | None = None
    positional: bool = False  # there was no header
    has_optional_keys: bool = False  # JSON objects, whose writer may leave out a key that has no value
    findings: dict[str, object] = field(default_factory=dict)  # what was detected, as `read:` settings

    def require_rows(self, count: int) -> None:
        """A safety check on every reader: DuckDB must return as many rows as were counted in the file."""
        if self.rows is not None and count != self.rows:
            raise RunError(
                f"{self.name} has {self.rows:,} rows, and {count:,} were read. This is a fault in tablefeed; "
                "please report it. Until then, the file may load if it is saved in another format."
            )


def bare(field: Field) -> str:
    return field.bare or trimmed(field.text)


def doubtful_delimiter(delimiters: Collection[str | None]) -> str | None:
    """Of several files' delimiters, the one that most suggests a decimal comma. None if none does."""
    return next((delimiter for delimiter in ";\t|" if delimiter in delimiters), None)
