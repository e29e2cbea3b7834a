"""What an older batch may still write when later ones have loaded."""

from collections.abc import Sequence
from datetime import datetime

from tablefeed.load.files import file_name
from tablefeed.load.run_log import LoggedBatch
from tablefeed.pipeline.model import Destination


def is_superseded(destination: Destination, time: datetime, later: Sequence[LoggedBatch]) -> bool:
    if destination.file:
        return file_name(destination.file, time) in {
            file_name(destination.file, batch.time) for batch in later
        }
    return destination.is_snapshot and bool(later)


def needs_replay(destination: Destination) -> bool:
    """Whether an older batch can overwrite a later one's rows there, so that the later must be applied again."""
    return destination.mode == "upsert" or bool(destination.scope)
