"""Takes a batch's files through reading and transforming, to each destination's rows in its own types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import SAMPLE_ROWS, Cells
from tablefeed.coerce.typed import Surprise, Typed
from tablefeed.column_memory import ColumnMemory, Remembered
from tablefeed.duck import Engine, blaming
from tablefeed.errors import RunError
from tablefeed.formats.source import SourceRows
from tablefeed.pgtype import PgType
from tablefeed.pipeline.model import Destination, Pipeline, Read
from tablefeed.pipeline.variables import with_overrides
from tablefeed.rejects import Rejects
from tablefeed.schema import ExistingColumn, TableShape
from tablefeed.transform import python
from tablefeed.transform.conform import conform
from tablefeed.transform.views import query_cells
from tablefeed.transform.wiring import Wiring

STREAMED_FROM_ROWS = SAMPLE_ROWS


@dataclass(frozen=True)
class Inputs:
    files: Mapping[str, Sequence[tuple[str, Path]]]  # by source: each file's name and path
    variables: Mapping[str, str]
    time: datetime

    @classmethod
    def of(cls, batch: Batch, paths: Sequence[Path], time: datetime) -> "Inputs":
        files: dict[str, list[tuple[str, Path]]] = {}
        for part, path in zip(batch.parts, paths, strict=True):
            files.setdefault(part.source, []).append((part.name, path))
        return cls(files, batch.variables, time)


class Flow:
    def __init__(
        self,
        pipeline: Pipeline,
        inputs: Inputs,
        shapes: Mapping[str, TableShape],
        engine: Engine,
        memory: ColumnMemory,
        wiring: Wiring | None = None,
    ) -> None:
        """`shapes` describes the destinations that are tables, by name."""
        self._pipeline, self._inputs, self._shapes, self._engine = pipeline, inputs, shapes, engine
        self.wiring, self._memory = wiring or Wiring(pipeline, engine), memory
        self._variables = {**with_overrides(pipeline.variables, inputs.variables), "batch_time": inputs.time}
        self._reading_notes: list[str] = []
        self._output_notes: list[str] = []
        self._made: dict[str, Cells] = {}  # the Python function's outputs
        self._views: dict[str, Typed] = {}  # what SQL can name
        self.rejects = Rejects(engine.new_path(), pipeline.max_rejects)
        self.sources: dict[str, SourceRows] = {}
        self.typed: dict[str, Typed] = {}
        self._learned: dict[str, dict[str, Remembered]] = {}

    @property
    def notes(self) -> list[str]:
        return [
            *self._reading_notes,
            *(n for typed in self.typed.values() for n in typed.notes),
            *self._output_notes,
        ]

    @property
    def rows_read(self) -> int:
        """Until a source is typed, this may count rows of bare separators too."""
        counted = [self.typed.get(name) or source.cells for name, source in self.sources.items()]
        return sum((c.rows or 0) + (c.rejected if isinstance(c, Typed) else c.faulty_rows) for c in counted)

    @property
    def learned(self) -> ColumnMemory:
        return {
            (source, name): facts
            for source, columns in self._learned.items()
            for name, facts in columns.items()
        }

    def read(self) -> None:
        for name, source in self._pipeline.sources.items():
            context = self._remembering(
                ReadContext(self._engine, name, source.read, self.rejects, self._reading_notes), name
            )
            self.sources[name] = SourceRows(
                source, self._inputs.files.get(name, []), self._known(name), context
            )
        for rows in self.sources.values():
            rows.context.other_rows = self.rows_read - (rows.cells.rows or 0)

    def is_empty(self, source: str) -> bool:
        cells = self.sources[source].cells
        return not (cells.rows or cells.faulty_rows)

    @property
    def can_stream(self) -> bool:
        """A surprise means writing again, so streaming is for a batch of some size with one table."""
        first, *others = self._pipeline.destinations
        is_worthwhile = self.rows_read > STREAMED_FROM_ROWS and not self.rejects.excess(self.rows_read)
        return is_worthwhile and not others and bool(first.table)

    def outputs(self, streaming: bool) -> dict[str, Typed]:
        """Each destination's rows. When streaming, this or reading them may raise Surprise."""
        if not self.typed or not all(typed.is_staged for typed in self.typed.values()):
            self.type_and_transform(streaming and self.wiring.reads_every_row_once)
        self._output_notes = []
        try:
            outputs = {d.name: self.output(d, streaming) for d in self._pipeline.destinations}
        except RunError:
            if streaming:  # the sample's types may be what is wrong
                raise Surprise from None
            raise
        self._output_notes += [note for output in outputs.values() for note in output.notes]
        self._refuse_excess()
        return outputs

    def type_and_transform(self, streaming: bool) -> None:
        """Once the sources are staged this is not done again, so a Python function runs once."""
        self.typed = {}
        for name, rows in self.sources.items():
            self.typed[name] = rows.typed(streaming)
        self._refuse_excess()
        self._views = dict(self.typed)
        if function := self.wiring.function:
            context = self._context(function.name)
            self._made = python.call(function, self.typed, self._variables, self.wiring.used_names, context)
            self.wiring.check_inputs(set(self._made), RunError)
        for name, cells in self._made.items():
            if any(name.lower() in query.tables for query in self.wiring.queries.values()):
                as_it_is = Destination.model_construct()
                self._views[name] = conform(
                    cells, as_it_is, TableShape(), self._context(name), streaming=False
                )

    def _refuse_excess(self) -> None:
        if excess := self.rejects.excess(self.rows_read):
            raise RunError(excess)

    def _known(self, source: str) -> list[ExistingColumn]:
        """The columns of the tables that take this source as it is, which type it."""
        destinations = self._pipeline.destinations
        direct = [d for d in destinations if self.wiring.takes_source(d, source)]
        known: dict[str, ExistingColumn] = {}
        for destination in (d for d in direct if d.name in self._shapes):
            for column in self._shapes[destination.name].columns or ():
                if column.name in destination.columns or column.is_empty:
                    column = replace(column, type=None)  # the destination's settings or the values decide
                earlier = known.get(column.name, column)
                if earlier.is_empty != column.is_empty:  # the table that has values decides
                    earlier = column = earlier if column.is_empty else column
                agreed = column.type if earlier.type == column.type else None
                known[column.name] = replace(
                    column, type=agreed, required=column.required and len(destinations) == 1
                )
        for name, declared in ((n, c) for d in direct for n, c in d.columns.items() if c.type or c.format):
            known[declared.from_ or name] = ExistingColumn(declared.from_ or name, None)
        return list(known.values())

    def _context(self, name: str, settings: Read | None = None) -> ReadContext:
        zones = {source.read.timezone for source in self._pipeline.sources.values()}
        settings = settings or Read(timezone=zones.pop() if len(zones) == 1 else None)
        context = ReadContext(
            self._engine, name, settings, self.rejects, self._output_notes, other_rows=self.rows_read
        )
        context.delimiter = self._doubtful_delimiter()
        return self._remembering(context, f"output {name}")  # a table may have a source's name

    def _doubtful_delimiter(self) -> str | None:
        """Text such as 1.234 that passes through a transform is as ambiguous as it was in its source."""
        marks: set[str | None] = {rows.context.settings.decimal for rows in self.sources.values()}
        marks |= {
            facts.decimal_mark for rows in self.sources.values() for facts in rows.context.learned.values()
        }
        delimiters = {rows.cells.delimiter for rows in self.sources.values()} | (
            {";"} if "," in marks else set()
        )
        return None if marks - {None} == {"."} else next((d for d in ";\t|" if d in delimiters), None)

    def _remembering(self, context: ReadContext, source: str) -> ReadContext:
        return replace(
            context,
            keys=[name for destination in self._pipeline.destinations for name in destination.key],
            remembered={name: facts for (owner, name), facts in self._memory.items() if owner == source},
            learned=self._learned.setdefault(source, {}),
        )

    def output(self, destination: Destination, streaming: bool) -> Typed:
        rows: Cells | Typed
        context = self._context(destination.name)
        with blaming(f"The sql of {destination.name}" if destination.sql else destination.name):
            if query := self.wiring.queries.get(destination.name):
                rows = query_cells(query, destination.name, self._views, self._variables, self._engine)
            elif (name := self.wiring.input_of(destination, set(self._made))) in self._made:
                rows = self._made[name]
            else:
                rows = self.typed[name]
                context = self._context(destination.name, self._pipeline.sources[name].read)
            shape = self._shapes.get(destination.name, TableShape())
            declared = self._declared_types(destination, rows, shape) if shape.columns else {}
            output = conform(rows, destination, shape, context, streaming, declared)
            if query and not all(typed.is_staged for typed in self.typed.values()):
                # COPY then proves that no row was lost. A query that changes the count is staged after all.
                output.rows = next(iter(self.typed.values())).rows
            return output

    def _declared_types(
        self, destination: Destination, rows: Cells | Typed, shape: TableShape
    ) -> dict[str, PgType]:
        declared = {}
        for source in self.wiring.sources_of(destination):
            for own, column in self._pipeline.sources[source].columns.items():
                if column.type and (name := self.wiring.name_at(destination, source, own)):
                    declared[name] = column.type
        if isinstance(rows, Cells):
            # SQL gives a type without its size, and some types as text; a table that it made has those.
            made = {field.name: field.own_type for field in rows.fields}
            stored = {column.name: column.type.name for column in shape.columns or () if column.type}
            declared = {
                name: own_type
                for name, kind in declared.items()
                if (own_type := made.get(name)) and own_type.name == kind.name != stored.get(name)
            }
        return declared | {name: column.type for name, column in destination.columns.items() if column.type}
