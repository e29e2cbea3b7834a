"""Takes a batch's files through reading and transforming, to each destination's rows in its own types."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells, doubtful_delimiter
from tablefeed.coerce.typed import Typed, Typing, stage
from tablefeed.column_memory import ColumnMemory
from tablefeed.duck import Engine, blaming
from tablefeed.errors import RunError
from tablefeed.findings import Findings
from tablefeed.formats.source import SourceCells, read_source
from tablefeed.pgtype import PgType
from tablefeed.pipeline.model import Destination, Pipeline, Read
from tablefeed.pipeline.variables import with_overrides
from tablefeed.schema import ExistingColumn, TableShape
from tablefeed.transform import python
from tablefeed.transform.conform import conform
from tablefeed.transform.views import query_cells
from tablefeed.transform.wiring import Wiring


@dataclass(frozen=True)
class Inputs:
    files: Mapping[str, Sequence[tuple[str, Path]]]  # by source: each file's name and path
    variables: Mapping[str, object]

    @classmethod
    def of(cls, pipeline: Pipeline, batch: Batch, paths: Sequence[Path], time: datetime) -> "Inputs":
        files: dict[str, list[tuple[str, Path]]] = {}
        for part, path in zip(batch.parts, paths, strict=True):
            files.setdefault(part.source, []).append((part.name, path))
        return cls(files, {**with_overrides(pipeline.variables, batch.variables), "batch_time": time})


@dataclass(frozen=True)
class Transformed:
    """What a destination can take its rows from."""

    sources: Mapping[str, SourceCells]
    typed: Mapping[str, Typed]  # the same sources
    made: Mapping[str, Cells]  # the Python function's outputs
    views: Mapping[str, Typed]  # what SQL can name


@dataclass(frozen=True)
class Flow:
    """Its phases are `read`, `transform` and `outputs`. Each takes what the one before it gave."""

    pipeline: Pipeline
    inputs: Inputs
    shapes: Mapping[str, TableShape]  # of the destinations that are tables
    engine: Engine
    memory: ColumnMemory
    wiring: Wiring
    findings: Findings

    def read(self) -> dict[str, SourceCells]:
        self.findings.restart(self.pipeline.max_rejects)
        sources = {}
        for name, source in self.pipeline.sources.items():
            context = self._context(name, name, source.read, self.findings.reading_notes)
            sources[name] = read_source(source, self.inputs.files.get(name, []), self._known(name), context)
            self.findings.rows[name] = (sources[name].cells.rows or 0) + sources[name].cells.faulty_rows
        return sources

    def transform(self, sources: Mapping[str, SourceCells], typing: Typing) -> Transformed:
        self.findings.typing_notes.clear()
        typed = {name: self.type_source(source, typing) for name, source in sources.items()}
        return self.call_function(sources, typed)

    def type_source(self, source: SourceCells, typing: Typing) -> Typed:
        context = replace(source.context, other_rows=self.findings.rows_read - (source.cells.rows or 0))
        with blaming(source.cells.name):
            typed = typing(source.cells, source.columns, context)
        self.findings.rows[context.source] = (typed.rows or 0) + typed.rejected
        self.findings.typing_notes.extend(typed.notes)
        return typed

    def call_function(self, sources: Mapping[str, SourceCells], typed: Mapping[str, Typed]) -> Transformed:
        self.findings.refuse_excess_rejects()
        made, views = {}, dict(typed)
        if function := self.wiring.function:
            context = self._output_context(function.name, sources)
            made = python.call(function, typed, self.inputs.variables, self.wiring.used_names, context)
            self.wiring.check_inputs(set(made), RunError)
        for name, cells in made.items():
            if any(name.lower() in query.tables for query in self.wiring.queries.values()):
                context = self._output_context(name, sources)
                views[name] = conform(cells, Destination.model_construct(), TableShape(), context, stage)
        return Transformed(sources, typed, made, views)

    def outputs(self, given: Transformed, typing: Typing) -> dict[str, Typed]:
        """Each destination's rows, in its own columns and types."""
        self.findings.output_notes.clear()
        outputs = {d.name: self.output(d, given, typing) for d in self.pipeline.destinations}
        self.findings.output_notes.extend(note for output in outputs.values() for note in output.notes)
        self.findings.refuse_excess_rejects()
        self.findings.has_outputs = True
        return outputs

    def output(self, destination: Destination, given: Transformed, typing: Typing) -> Typed:
        rows: Cells | Typed
        context = self._output_context(destination.name, given.sources)
        with blaming(f"The sql of {destination.name}" if destination.sql else destination.name):
            if query := self.wiring.queries.get(destination.name):
                rows = query_cells(query, destination.name, given.views, self.inputs.variables, self.engine)
            elif (name := self.wiring.input_of(destination, set(given.made))) in given.made:
                rows = given.made[name]
            else:
                rows, context = given.typed[name], replace(context, settings=self.pipeline.sources[name].read)
            shape = self.shapes.get(destination.name, TableShape())
            declared = self._declared_types(destination, rows, shape) if shape.columns else {}
            output = conform(rows, destination, shape, context, typing, declared)
        # Nothing has counted a streamed source yet, so COPY must see as many rows as the file has.
        uncounted = [typed.rows for typed in given.typed.values() if query and not typed.is_numbered]
        return replace(output, rows=uncounted[0]) if uncounted else output

    def _known(self, source: str) -> list[ExistingColumn]:
        """The columns of the tables that take this source as it is. The source is read in their types."""
        destinations = self.pipeline.destinations
        direct = [d for d in destinations if self.wiring.takes_source(d, source)]
        known: dict[str, ExistingColumn] = {}
        for destination in (d for d in direct if d.name in self.shapes):
            for column in self.shapes[destination.name].columns or ():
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

    def _context(self, name: str, owner: str, settings: Read, notes: list[str]) -> ReadContext:
        """`owner` is the name under which the run log remembers the columns."""
        return ReadContext(
            self.engine,
            name,
            settings,
            self.findings.rejects,
            notes,
            keys=[key for destination in self.pipeline.destinations for key in destination.key],
            remembered={column: facts for (of, column), facts in self.memory.items() if of == owner},
            learned=self.findings.learned.setdefault(owner, {}),
        )

    def _output_context(self, name: str, sources: Mapping[str, SourceCells]) -> ReadContext:
        zones = {source.read.timezone for source in self.pipeline.sources.values()}
        settings = Read(timezone=zones.pop() if len(zones) == 1 else None)
        owner = f"output {name}"  # a table may have a source's name
        context = self._context(name, owner, settings, self.findings.output_notes)
        return replace(
            context, other_rows=self.findings.rows_read, delimiter=_inherited_delimiter(sources.values())
        )

    def _declared_types(
        self, destination: Destination, rows: Cells | Typed, shape: TableShape
    ) -> dict[str, PgType]:
        declared = {}
        for source in self.wiring.sources_of(destination):
            for own, column in self.pipeline.sources[source].columns.items():
                if column.type and (name := self.wiring.name_at(destination, source, own)):
                    declared[name] = column.type
        if isinstance(rows, Cells):
            # SQL drops a type's size and turns some types into text, so only a type that it kept counts.
            made = {field.name: field.own_type for field in rows.fields}
            stored = {column.name: column.type.name for column in shape.columns or () if column.type}
            declared = {
                name: own_type
                for name, kind in declared.items()
                if (own_type := made.get(name)) and own_type.name == kind.name != stored.get(name)
            }
        return declared | {name: column.type for name, column in destination.columns.items() if column.type}


def _inherited_delimiter(sources: Collection[SourceCells]) -> str | None:
    """Text such as 1.234 that passes through a transform is as ambiguous as it was in its source."""
    marks: set[str | None] = {source.context.settings.decimal for source in sources}
    marks |= {facts.decimal_mark for source in sources for facts in source.context.learned.values()}
    delimiters = {source.cells.delimiter for source in sources} | ({";"} if "," in marks else set())
    return None if marks - {None} == {"."} else doubtful_delimiter(delimiters)
