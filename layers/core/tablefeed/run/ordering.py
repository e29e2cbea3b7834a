"""What an older batch may still write when later ones have loaded."""

from collections.abc import Collection, Sequence
from datetime import datetime

from tablefeed.pipeline.model import Destination
from tablefeed.run.files import file_name
from tablefeed.run.log import LoggedBatch


def is_superseded(destination: Destination, time: datetime, later: Sequence[LoggedBatch]) -> bool:
    """Whether a later batch has made this write needless, which can be told without reading the files."""
    if destination.file:
        return file_name(destination.file, time) in {
            file_name(destination.file, batch.time) for batch in later
        }
    return destination.clears and is_covered(destination, (), later)


def is_covered(destination: Destination, columns: Collection[str], later: Sequence[LoggedBatch]) -> bool:
    """Whether a later batch decided every row of the table, and every one of these columns."""
    return destination.is_snapshot and any(
        destination.clears and batch.status == "loaded"
        if batch.covered is None
        else destination.name in batch.covered and set(columns) <= set(batch.covered[destination.name])
        for batch in later
    )


def needs_replay(destination: Destination) -> bool:
    """Whether an older batch can overwrite a later one's rows there, so that the later must be applied again."""
    return destination.merges or destination.deletes
