"""How a pipeline's sources, transform and destinations connect, checked before any row is read."""

from tablefeed.duck import Engine
from tablefeed.errors import RunError, UsageError
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.transform import lineage
from tablefeed.transform.function import Function
from tablefeed.transform.sql import Query


class Wiring:
    def __init__(self, pipeline: Pipeline, engine: Engine) -> None:
        self._pipeline = pipeline
        self.queries = {d.name: Query(d.sql, d.name, engine) for d in pipeline.destinations if d.sql}
        self.function = Function(pipeline) if pipeline.transform else None
        variables = [*pipeline.variables, "batch_time"]
        for name, query in self.queries.items():
            if unknown := sorted({v.lower() for v in query.variables} - {v.lower() for v in variables}):
                raise UsageError(
                    f"The sql of {name} uses ${unknown[0]}; the variables are {', '.join(variables)}."
                )
        self.arguments = self.function.arguments(list(pipeline.sources), variables) if self.function else []
        self.output_names = self.function.output_names() if self.function else set()
        if self.output_names is not None:
            self.check_inputs(self.output_names, UsageError)

    def check_inputs(self, outputs: set[str], kind: type[UsageError | RunError]) -> None:
        available = sorted({*self._pipeline.sources, *outputs})
        used = {name.lower() for name in self.arguments}
        for destination in self._pipeline.destinations:
            query = self.queries.get(destination.name)
            if self.function and not query and not destination.from_ and len(outputs) != 1:
                raise kind(
                    f"{destination.name} needs  from:  with one of the outputs {', '.join(sorted(outputs))}."
                )
            inputs = query.inputs if query else {self.input_of(destination, outputs).lower()}
            used |= query.tables if query else inputs
            if unknown := sorted(inputs - {name.lower() for name in available}):
                raise kind(
                    f"{destination.name} takes its rows from {unknown[0]}, and there is no such source or output. "
                    f"There are {', '.join(available)}."
                )
        unused = [name for name in self._pipeline.sources if name.lower() not in used]
        if self.function and unused:
            raise kind(
                f"The source {unused[0]} is not an argument of {self.function.name}, and nothing else reads it."
            )

    def input_of(self, destination: Destination, outputs: set[str]) -> str:
        """For a destination without SQL. With no `from`, it takes the only output, or the only source."""
        return destination.from_ or next(iter(outputs if self.function else self._pipeline.sources), "")

    def takes_source(self, destination: Destination, source: str) -> bool:
        """Whether the destination is known to take that source's rows with no transform."""
        if destination.sql or self.output_names is None or source in self.output_names:
            return False
        return self.input_of(destination, self.output_names) == source

    @property
    def used_names(self) -> set[str] | None:
        """The sources and outputs that destinations read. None if a destination has no `sql` or `from`."""
        if any(not d.sql and not d.from_ for d in self._pipeline.destinations):
            return None
        named = {d.from_.lower() for d in self._pipeline.destinations if d.from_}
        return named.union(*(query.tables for query in self.queries.values()))

    def sources_of(self, destination: Destination) -> set[str]:
        """The sources that the destination's rows may come from."""
        query = self.queries.get(destination.name)
        named = query.tables if query else {(destination.from_ or "").lower()}
        sources = set(self._pipeline.sources)
        direct = {name for name in sources if name.lower() in named}
        if not self.function:
            return direct or sources
        outputs = self.output_names
        uses_output = outputs is None or named == {""} or bool(named & {name.lower() for name in outputs})
        return direct | (sources & set(self.arguments) if uses_output else set())

    def joins(self, destination: Destination) -> list[set[str]]:
        """The sets of sources that the destination may join. A function is assumed to join all its inputs."""
        sources = self.sources_of(destination)
        if len(sources) < 2:
            return []
        joined = lineage.joins(self.queries[destination.name].as_written) if destination.sql else []
        found = [{name for name in sources if name.lower() in tables} for tables in joined]
        return [names for names in [*found, sources & set(self.arguments)] if len(names) > 1]

    def name_at(self, destination: Destination, source: str, column: str) -> str | None:
        """The name under which a source's column provably reaches the destination, unchanged."""
        name = column if self.takes_source(destination, source) else None
        if destination.sql and self.output_names is not None and source not in self.output_names:
            name = lineage.selected_as(self.queries[destination.name].as_written, source, column)
        return name and lineage.declared_as(name, destination.columns)

    def cursor_column(self, destination: Destination, source: str, proved: bool = False) -> str | None:
        """The destination column of the incremental field. Without `proved`, assumes it keeps its name."""
        settings = self._pipeline.sources[source]
        column = settings.incremental and lineage.declared_as(settings.incremental.field, settings.columns)
        if not column:
            return None
        name = self.name_at(destination, source, column)
        return name if name or proved else lineage.declared_as(column, destination.columns)
