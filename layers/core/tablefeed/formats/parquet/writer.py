"""Writes a file destination as Parquet."""

from tablefeed.coerce.others import json_cast
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine
from tablefeed.pipeline.model import Destination
from tablefeed.sql import quoted


def write_parquet(rows: Typed, destination: Destination, engine: Engine) -> tuple[str, str, list[str]]:
    columns = ", ".join(f"{quoted(c.name)}{json_cast(c.type)} as {quoted(c.name)}" for c in rows.columns)
    return f"select {columns} from {rows.relation}", "format parquet, compression zstd", []
