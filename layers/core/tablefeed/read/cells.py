"""Untyped rows: what every format is read into, so that typing exists once."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, repeat
from typing import Any, Literal

from tablefeed.column_memory import Remembered
from tablefeed.errors import RunError
from tablefeed.pipeline.model import Read
from tablefeed.pipeline.pgtype import PgType
from tablefeed.read.engine import Engine, literal
from tablefeed.read.rejects import Rejects
from tablefeed.report import Reject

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
    hopeful: str | None = (
        None  # SQL: a cheaper `bare` for streaming, which may leave a value that no type takes
    )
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


@dataclass(frozen=True)
class Origin:
    name: str | None
    texts_at: Callable[[Sequence[int]], Iterator[str]] | None = None  # the rows that start on these lines
    check_gaps: Callable[[Sequence[int]], None] | None = None  # looks at the rows below these blank lines


class Places:
    """Maps a row's ordinal to its file and line. Only the rows where lines jump are stored."""

    def __init__(self) -> None:
        self.ordinals = array("q")
        self.lines = array("q")  # 0 where the line is unknown
        self.origins: list[Origin] = []

    def mark(self, ordinal: int, origin: Origin, line: int) -> None:
        if not self.origins or self.origins[-1] is not origin or self._line(-1, ordinal) != line:
            self.ordinals.append(ordinal)
            self.lines.append(line)
            self.origins.append(origin)

    def find(self, ordinal: int) -> tuple[Origin, int]:
        at = bisect_right(self.ordinals, ordinal) - 1
        return (self.origins[at], self._line(at, ordinal)) if at >= 0 else (Origin(None), 0)

    def describe(self, ordinals: Sequence[int]) -> Iterator[tuple[str | None, int | None, str | None]]:
        """The file, line and original text of rows, given in order."""
        for origin, found in groupby(map(self.find, ordinals), key=lambda place: place[0]):
            lines = [line for _, line in found]
            texts = origin.texts_at(lines) if origin.texts_at else repeat(None)
            for line, text in zip(lines, texts, strict=False):
                yield origin.name, line or None, text

    def _line(self, at: int, ordinal: int) -> int:
        return self.lines[at] and self.lines[at] + ordinal - self.ordinals[at]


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


@dataclass
class Reader:
    """What reading any of a source's files needs."""

    engine: Engine
    source: str
    settings: Read
    rejects: Rejects
    notes: list[str]
    expected: Sequence[str] = ()  # names that the header probably has
    paths: Sequence[str] = ()  # `from:` settings, which may reach into JSON
    delimiter: str | None = None  # of the files that a transform's text came from
    other_rows: int = 0  # in the batch's other sources, which count towards a share of rejects
    keys: Sequence[str] = ()  # the columns that identify a row in some destination
    remembered: Mapping[str, Remembered] = field(default_factory=dict)  # by column, from earlier batches
    learned: dict[str, Remembered] = field(default_factory=dict)  # the same, with this batch

    def learn(self, column: str, facts: Mapping[str, Any]) -> None:
        """Takes the place of what an earlier try at this batch learned about the column's values."""
        if facts or column in self.learned:
            before = self.remembered.get(column, Remembered())
            self.learned[column] = replace(
                before, presence=self.learned.get(column, before).presence, **facts
            )

    def reject_row(self, file: str, line: int | None, reason: str, row: str) -> None:
        self.rejects.add(Reject(self.source, file, line, None, None, reason, row))

    def without_nulls(self, text: str) -> str:
        if not self.settings.nulls:
            return text
        return f"case when {text} not in ({', '.join(map(literal, self.settings.nulls))}) then {text} end"

    def note_skipped(self, file: str, what: str, lines: Sequence[int], count: int | None = None) -> None:
        if lines:
            self.notes.append(f"{file}: skipped {what}: {_line_ranges(lines, count or len(lines))}.")


def _line_ranges(lines: Sequence[int], count: int) -> str:
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    named = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs[:10])
    others = count - sum(map(len, runs[:10]))
    return f"line{'s' * (count > 1)} {named}" + (f" and {others:,} more" if others else "")
