"""The size limits on what tablefeed reads. docs/reading.md states the same figures."""

from tablefeed.errors import RunError

MB = 2**20

MAX_FILE_BYTES = 4096 * MB  # as stored, and after decompression
MAX_EXPANSION = 200  # the compression ratio, for a file that expands beyond FREE_EXPANSION_BYTES
FREE_EXPANSION_BYTES = 256 * MB
MAX_ROW_BYTES = 16 * MB
MAX_COLUMNS = 1600  # Postgres's own limit
MAX_JSON_DEPTH = 200
MAX_JSON_VALUE_BYTES = 512 * MB  # what must be in memory at once, such as the text under `select`
MAX_RECORD_VALUES = 2_000_000  # in one JSON record; Python needs about 100 bytes for each
MAX_SHEET_CELLS = 50_000_000
MAX_CELLS_PER_VALUE = 100  # cells spanned per filled cell, for a sheet larger than FREE_SHEET_CELLS
FREE_SHEET_CELLS = 5_000_000


def check_columns(count: int, file: str) -> None:
    if count > MAX_COLUMNS:
        raise RunError(f"{file} has more than {MAX_COLUMNS:,} columns, the limit of a Postgres table.")


def row_too_long(file: str, line: int) -> RunError:
    return RunError(
        f"{file}, line {line}: a field or row is longer than the limit of {MAX_ROW_BYTES // MB} MB."
    )


def too_deep(file: str) -> RunError:
    return RunError(f"{file}: JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels.")
