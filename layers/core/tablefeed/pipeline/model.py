"""The pipeline file's model. scripts/schema.py makes the attributes' docstrings the JSON Schema's descriptions."""

import codecs
import re
from decimal import Decimal
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    PrivateAttr,
    WithJsonSchema,
    create_model,
)

from tablefeed.pgtype import PgType
from tablefeed.pipeline.registry import CONNECTORS, FILE_WRITERS, FORMATS, MODES
from tablefeed.pipeline.remote import Incremental, Remote
from tablefeed.pipeline.schedule import Schedule
from tablefeed.pipeline.settings import Amount, CountOrShare, Duration, JmesPath, Section, Texts, TimeZone
from tablefeed.sql import SYSTEM_COLUMNS, checked_name, table_parts

if TYPE_CHECKING:
    FormatName = str
    ModeName = str
    _RemoteKeys = Section
else:
    FormatName, ModeName = Literal[*FORMATS], Literal[*MODES]
    _KINDS = {kind: resolve_name(f"tablefeed.pipeline.remote.{kind}:{kind.title()}") for kind in CONNECTORS}
    _KEYS = {kind: (settings | None, None) for kind, settings in _KINDS.items()}
    _RemoteKeys = create_model("_RemoteKeys", __base__=Section, **_KEYS)  # one optional key for each kind


def _table(table: str) -> str:
    table_parts(table)
    return table


def _column_name(name: str) -> str:
    if name in SYSTEM_COLUMNS:
        raise ValueError(f"Postgres keeps the name {name} for itself; choose another and add  from: {name}")
    return checked_name(name)


def _identifier(name: str) -> str:
    if not name.isidentifier() or name.startswith("_"):
        raise ValueError("start the name with a letter, and use letters, digits and underscores")
    return name


def _file(name: str) -> str:
    path = PurePosixPath(name)
    if path.suffix.lower() not in FILE_WRITERS:
        raise ValueError(f"end the name with {', '.join(FILE_WRITERS)}")
    if path.is_absolute() or ".." in path.parts or re.search(r"[{}\\]", re.sub(r"\{(date|time)\}", "", name)):
        raise ValueError("give a path inside the output folder; it may hold {date} and {time}")
    return name


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is not an encoding; try utf-8, cp1252 or utf-16') from None
    return codecs.lookup(name).name


def _delimiter(text: str) -> str:
    delimiter = "\t" if text in ("tab", r"\t") else text
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n\0' or delimiter.isalnum():
        raise ValueError('give one character, such as ";", or the word tab')
    return delimiter


def _footer(value: object) -> int | str:
    text = str(value).strip()
    if not text or not isinstance(value, int | str) or re.fullmatch("-[0-9]+", text):
        raise ValueError("give the text that the footer starts with, such as Total, or a count of rows")
    return int(text) if re.fullmatch("[0-9]+", text) else text


def _column(value: object) -> object:
    return {"type": value} if isinstance(value, str) else value or {}


Identifier = Annotated[str, AfterValidator(_identifier)]
ColumnType = Annotated[PgType, PlainValidator(PgType.parse), WithJsonSchema({"type": "string"})]
Footer = Annotated[int | str, PlainValidator(_footer), WithJsonSchema({"type": ["string", "integer"]})]


class Column(Section):
    type: ColumnType | None = None
    """A Postgres type. Without it, the table's type or the inferred one."""
    from_: str | None = Field(None, alias="from")
    """The header or JSON path that fills this column."""
    required: bool = False
    """Reject rows where it is empty."""
    check: str | None = None
    """A SQL condition; rows where it is false are rejected."""
    format: str | None = None
    """How dates or times are written, such as %d/%m/%Y."""


Columns = dict[
    Annotated[str, AfterValidator(_column_name)],
    Annotated[Column, BeforeValidator(_column, json_schema_input_type=str | Column | None)],
]


class Read(Section):
    format: FormatName | None = None
    """Without it, the content decides."""
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    """The text's encoding."""
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """The character between fields, or the word tab."""
    escape: Literal["double", "backslash", "none"] | None = None
    """How a quote is written inside quotes: doubled, or after a backslash. With none, quotes are text."""
    skip: NonNegativeInt | None = None
    """Lines above the header."""
    header: bool | None = None
    """Whether the first row holds the column names."""
    units: bool | None = None
    """Whether a row of units follows the header."""
    footer: Footer | None = None
    """The text that the first row below the data starts with; or the count of such rows, without blank ones."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    day_first: bool | None = None
    """Whether 03/04/2024 is 3 April, in columns that have no format."""
    nulls: Texts = []
    """Values that mean NULL, besides an empty field."""
    sheet: Annotated[str, WithJsonSchema({"type": ["string", "integer"]})] | None = None
    """The workbook's sheet."""
    base64: bool = False
    """Decode the file, or the text under `select`, first."""
    timezone: TimeZone | None = None
    """The zone of times that are written without one."""
    text: bool = False
    """Keep undeclared columns as text."""


class Source(_RemoteKeys):
    select: JmesPath | None = None
    """JMESPath into a JSON reply: CSV text, or an array of records."""
    read: Read = Field(default_factory=Read)
    columns: Columns = {}

    @property
    def kind(self) -> str | None:
        """None for a source that is fed by files dropped in the inbox."""
        return next((kind for kind in CONNECTORS if getattr(self, kind)), None)

    @property
    def remote(self) -> Remote | None:
        return getattr(self, self.kind) if self.kind else None

    @property
    def incremental(self) -> Incremental | None:
        return self.remote.incremental_settings if self.remote else None

    @property
    def keeps_cursor(self) -> bool:
        return bool(self.remote and self.remote.keeps_cursor)

    @property
    def takes_new_files_of_a_pattern(self) -> bool:
        return bool(self.remote and self.remote.takes_new_files_of_a_pattern)


_SourceOrBlank = Annotated[
    Source, BeforeValidator(lambda value: value or {}, json_schema_input_type=Source | None)
]


class Destination(Section):
    table: Annotated[str, AfterValidator(_table)] | None = None
    """TABLE or SCHEMA.TABLE."""
    file: Annotated[str, AfterValidator(_file)] | None = None
    """A .csv, .jsonl or .parquet name. {date} and {time} stand for the batch's, in UTC."""
    mode: ModeName | None = None
    """Required for a table."""
    key: Texts = []
    """The columns that identify a row."""
    newest: str | None = None
    """Of rows with the same key, the one with the greatest value in this column is kept."""
    scope: Texts = []
    """Narrows replace and sync to the values that the batch holds in these columns."""
    min_rows: CountOrShare | None = None
    """Refuse fewer rows than this count, or share of the table. For replace and sync, 1 by default."""
    backfill: bool = True
    """With false, a new or truncated table starts with the next batch, without what was fetched before."""
    formulas: Literal["text", "keep"] = "text"
    """In a .csv file, text that a spreadsheet would run as a formula is marked as text, unless this is keep."""
    sql: str | None = None
    """A DuckDB query over the sources and the transform's outputs."""
    from_: str | None = Field(None, alias="from")
    """A source, or an output of the transform."""
    columns: Columns = {}

    @property
    def name(self) -> str:
        return self.table or self.file or ""

    @property
    def deletes(self) -> bool:
        return bool(self.mode and MODES[self.mode].deletes)

    @property
    def appends(self) -> bool:
        """Whether a row that comes twice is stored twice."""
        return bool(self.mode) and not (self.merges or self.deletes)

    @property
    def merges(self) -> bool:
        """Whether a row is matched by its key, and keeps the values that the batch does not give."""
        return bool(self.mode and MODES[self.mode].merges)

    @property
    def clears(self) -> bool:
        """Whether the old rows go before the new ones are written."""
        return self.deletes and not self.merges

    @property
    def is_snapshot(self) -> bool:
        """Whether a batch alone decides all that the table holds."""
        return self.deletes and not self.scope


class Pipeline(Section):
    schedule: Schedule | None = None
    """rate(…) or cron(…), as EventBridge Scheduler takes them."""
    timezone: TimeZone | None = None
    """The schedule's time zone."""
    expect_every: Duration | None = None
    """Raise an alarm when nothing has loaded for this long."""
    overlap: Literal["skip", "allow"] = "skip"
    """What a run does while the last one is still going."""
    variables: dict[Identifier, Any] = {}
    """Defaults for $NAME in SQL and ${var:NAME} in a request."""
    max_rejects: CountOrShare = Field(default_factory=lambda: Amount(Decimal(0)))
    """The count or share of bad rows that a batch may have and still load."""
    sources: dict[Identifier, _SourceOrBlank] = Field(min_length=1)
    """Where rows come from, by name. One with no http, sftp or ftp is fed by dropped files."""
    transform: str | None = None
    """FILE.py:FUNCTION, beside the pipeline file."""
    destinations: list[Destination] = Field(min_length=1)
    """The tables and files that a batch writes."""

    _path: Path = PrivateAttr()

    @property
    def name(self) -> str:
        return self._path.stem

    @property
    def folder(self) -> Path:
        return self._path.parent

    @property
    def runs_alone(self) -> bool:
        """Two runs from one cursor would fetch the same rows, so a cursor overrules `overlap: allow`."""
        return self.overlap == "skip" or any(source.keeps_cursor for source in self.sources.values())

    @property
    def may_split_a_fetch(self) -> bool:
        """Whether a deadline may spread a fetch over two batches. Not with a scope, which must arrive whole."""
        return not any(destination.deletes and destination.scope for destination in self.destinations)

    @property
    def inbox_sources(self) -> list[str]:
        return [name for name, source in self.sources.items() if source.remote is None]
