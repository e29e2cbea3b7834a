"""Decides whether rows stream into Postgres or are staged in DuckDB first. No other module chooses.

Streaming is faster, but cannot say which line is at fault or set a reject aside. So when a stream fails, for
whatever reason, its writes are undone and the batch is staged. Users see only the errors of staging.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from tablefeed.cells.model import SAMPLE_ROWS
from tablefeed.coerce.typed import Typed, Typing, stage, stream
from tablefeed.errors import RunError
from tablefeed.formats.source import SourceCells
from tablefeed.transform.flow import Flow, Transformed

STREAMED_FROM_ROWS = SAMPLE_ROWS

Result = TypeVar("Result")


@dataclass(frozen=True)
class Strategy:
    sources: Typing
    outputs: Typing


def choose_strategy(flow: Flow, is_overtaken: bool) -> Strategy:
    """A failed stream means writing twice, so streaming is for a batch of some size that has one table.

    `is_overtaken` says that a later batch may have made this one needless, which its exact columns decide.
    """
    first, *others = flow.pipeline.destinations
    is_small = flow.findings.rows_read <= STREAMED_FROM_ROWS
    if is_small or others or not first.table or is_overtaken or flow.findings.excess_rejects:
        return Strategy(stage, stage)
    # A streamed row is checked only as it passes, so a source can stream only if nothing skips or rereads rows.
    is_read_once = len(flow.pipeline.sources) == 1 and not flow.wiring.function
    is_read_whole = all(query.reads_every_row for query in flow.wiring.queries.values())
    return Strategy(stream if is_read_once and is_read_whole else stage, stream)


def follow_strategy(
    strategy: Strategy,
    flow: Flow,
    sources: Mapping[str, SourceCells],
    write: Callable[[Transformed, dict[str, Typed]], Result],
    undo: Callable[[], object],
) -> Result:
    """Sources are staged at most once, so that their rejects count once and a Python function runs once."""
    staged = flow.transform(sources, stage) if strategy.sources is stage else None
    if strategy.outputs is stream:
        try:
            given = staged or flow.transform(sources, stream)
            outputs = flow.outputs(given, stream)
            if not all(rows.is_numbered for rows in outputs.values()):
                return write(given, outputs)
        except RunError:
            undo()
    staged = staged or flow.transform(sources, stage)
    return write(staged, flow.outputs(staged, stage))
