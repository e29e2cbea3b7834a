"""Builds the pipeline that `check` tries. A source with no sample is replaced by columns with no rows."""

from collections.abc import Collection, Mapping
from decimal import Decimal

from tablefeed.coerce.columns import match_known
from tablefeed.pipeline.model import Column, Destination, Pipeline, Source
from tablefeed.pipeline.settings import Amount
from tablefeed.schema import TableShape
from tablefeed.transform.wiring import Wiring


def stand_in(
    pipeline: Pipeline, wiring: Wiring, sampled: Collection[str], shapes: Mapping[str, TableShape]
) -> Pipeline:
    """The Python function is called only if every source has a sample, since it may fail on empty input."""
    calls_function = pipeline.sources.keys() <= set(sampled)
    sources, destinations = dict(pipeline.sources), []
    for destination in pipeline.destinations:
        source = next((name for name in pipeline.sources if wiring.takes_source(destination, name)), None)
        if not source and not calls_function and _has_unknown_input(pipeline, wiring, destination, sampled):
            source = f"the rows for {destination.name}"
            sources[source] = Source()
            destination = destination.model_copy(update={"sql": None})
        if source:
            destination = destination.model_copy(update={"from_": source})
        if source and source not in sampled:
            shape = shapes.get(destination.name) or TableShape()
            sources[source] = _with_destination_columns(sources[source], destination, shape)
        destinations.append(destination)
    transform = pipeline.transform if calls_function else None
    changes: dict[str, object] = {"sources": sources, "destinations": destinations, "transform": transform}
    if pipeline.max_rejects.is_share:  # the share of rejects in one page says little about a whole batch
        changes["max_rejects"] = Amount(Decimal(100), True)
    return pipeline.model_copy(update=changes)


def _has_unknown_input(
    pipeline: Pipeline, wiring: Wiring, destination: Destination, sampled: Collection[str]
) -> bool:
    query, outputs = wiring.queries.get(destination.name), wiring.output_names
    if not query or outputs is None:
        return True
    known = {name for name, source in pipeline.sources.items() if source.columns or name in sampled} - outputs
    return not query.inputs <= {name.lower() for name in known}


def _with_destination_columns(source: Source, destination: Destination, shape: TableShape) -> Source:
    """Adds the destination's columns to the source, since a real file may have them undeclared."""
    if not (source.columns or destination.columns) and shape.takes_new:
        return source
    asked = [column.from_ or name for name, column in destination.columns.items()]
    taken = [column for column in shape.columns or () if column.name not in destination.columns]
    declared = {column.name for column in match_known(list(source.columns), taken).values()}
    names = [*asked, *(column.name for column in taken if column.name not in declared)]
    columns = dict.fromkeys(names, Column.model_construct()) | source.columns
    return source.model_copy(update={"columns": columns})
