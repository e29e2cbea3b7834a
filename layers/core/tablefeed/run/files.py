"""Names and writes a file destination. Its format's writer gives the query, the COPY options and any notes."""

from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name

from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine, blaming
from tablefeed.pipeline.model import Destination
from tablefeed.pipeline.registry import FILE_WRITERS
from tablefeed.sql import literal


def file_name(pattern: str, batch_time: datetime) -> str:
    utc = batch_time.astimezone(UTC)
    return pattern.replace("{date}", f"{utc:%Y-%m-%d}").replace("{time}", f"{utc:%Y-%m-%dT%H%M%S.%fZ}")


def write_file(rows: Typed, destination: Destination, name: str, engine: Engine) -> tuple[Path, list[str]]:
    """Gives the file's place in the scratch folder, and notes for the run's report."""
    path, writer = engine.new_path(), resolve_name(FILE_WRITERS[Path(name).suffix.lower()])
    with blaming(name):
        query, options, notes = writer(rows, destination, engine)
        engine.run(f"copy ({query}) to {literal(str(path))} ({options})")
    return path, [f"{name}: {note}" for note in notes]
