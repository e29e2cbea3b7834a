"""Says how to tell the newest of the rows that share a key."""

from dataclasses import dataclass, replace

from tablefeed.cells.model import Cells
from tablefeed.coerce.typed import ROW, Typed
from tablefeed.duck import Engine, blaming
from tablefeed.names import NameIndex, match_key
from tablefeed.pgtype import TEXT_TYPES
from tablefeed.pipeline.model import Destination
from tablefeed.pipeline.remote import Incremental
from tablefeed.sql import literal
from tablefeed.transform.flow import Flow, Transformed


@dataclass(frozen=True)
class Recency:
    """With no column and no lost field, the last row is the newest."""

    column: str | None = None  # the greatest value there is the newest
    as_text: bool = False
    lost_field: str | None = None  # a cursor field that would decide, but that the rows do not carry


def recency_of(
    destination: Destination, rows: Typed, flow: Flow, given: Transformed
) -> tuple[Recency, Typed]:
    """If the rows lack the cursor's column, this may sort them by the source's cursor field instead."""
    pipeline, engine = flow.pipeline, flow.engine
    cursors = {
        name: incremental
        for name in sorted(flow.wiring.sources_of(destination))
        if (incremental := pipeline.sources[name].incremental)
    }
    if destination.newest or not cursors or not destination.merges:
        return Recency(destination.newest), rows
    source, incremental = next(iter(cursors.items()))
    index = NameIndex(column.name for column in rows.columns)
    names = {index.find(flow.wiring.cursor_column(destination, name) or "") for name in cursors}
    column = next((column for column in rows.columns if names == {column.name}), None)
    if column and (column.type.name not in TEXT_TYPES or incremental.format in (None, "text")):
        return Recency(column.name, as_text=incremental.format == "text"), rows
    if rows.is_numbered and rows.rows and len(cursors) == 1:
        with blaming(f"Source {source}"):
            ranks = _ranks(given.sources[source].cells, incremental, engine)
            if ranks and flow.wiring.takes_source(destination, source):
                return Recency(), _oldest_first(rows, ranks, engine)
            if ranks and _is_oldest_first(ranks, engine):
                return Recency(), rows
    return Recency(lost_field=incremental.field), rows


def _oldest_first(rows: Typed, ranks: str, engine: Engine) -> Typed:
    table, _ = engine.store(
        f"select t.* from {rows.relation} as t join {ranks} as r on t.{ROW} = r.ordinal "
        "order by r.rank nulls first, r.ordinal"
    )
    return replace(rows, relation=table)


def _is_oldest_first(ranks: str, engine: Engine) -> bool:
    steps = f"select rank, lag(rank) over (order by ordinal) as before from {ranks}"
    return not engine.value(
        f"select count(*) from ({steps}) where before is not null and (rank >= before) is not true"
    )


def _ranks(cells: Cells, incremental: Incremental, engine: Engine) -> str | None:
    """A table of each row's place and cursor value; None unless every value can be put in order."""
    texts = {match_key(field.header): field.text for field in cells.fields}
    parent, _, path = incremental.field.partition(".")
    text = texts.get(match_key(incremental.field))
    if not text and path and match_key(parent) in texts:
        text = f"try(json_extract_string({texts[match_key(parent)]}, {literal('$.' + path)}))"
    if not text:
        return None
    rank = "coalesce(try_cast(value as decimal(38, 9)), epoch_us(try_cast(value as timestamptz)))"
    if incremental.format:
        rank = (
            "value" if incremental.format == "text" else f"try_strptime(value, {literal(incremental.format)})"
        )
    table, _ = engine.store(
        f"select *, {rank} as rank from (select nullif({text}, '') as value, "
        f"{cells.ordinal or 'row_number() over () - 1'} as ordinal from {cells.relation})"
    )
    return (
        table if engine.value(f"select count(rank) > 0 and count(rank) = count(value) from {table}") else None
    )
