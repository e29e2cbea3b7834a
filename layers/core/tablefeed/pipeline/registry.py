"""Every format, kind of source and mode, by the name that a pipeline gives it.

Each entry says where its code is, as `module:name`, so that a run imports only what it uses.
"""

from dataclasses import dataclass

FORMATS = {
    "csv": "tablefeed.formats.csv:Csv",
    "json": "tablefeed.formats.json:Json",
    "jsonl": "tablefeed.formats.json:Json",
    "parquet": "tablefeed.formats.parquet:Parquet",
    "xlsx": "tablefeed.formats.xlsx:Xlsx",
}

# A kind's settings are found by its name: those of sftp are the class Sftp in pipeline/remote/sftp.py.
CONNECTORS = {
    "http": "tablefeed.extract.http.connector:HttpConnector",
    "sftp": "tablefeed.extract.files.sftp:sftp_connector",
    "ftp": "tablefeed.extract.files.ftp:ftp_connector",
}

# In these formats each line is a JSON record. Extract must know that to count a reply's records.
JSON_PER_LINE = {"jsonl"}

# For file destinations, by the ending of the file's name.
FILE_WRITERS = {
    ".csv": "tablefeed.formats.csv.writer:write_csv",
    ".jsonl": "tablefeed.formats.json.writer:write_json_lines",
    ".parquet": "tablefeed.formats.parquet.writer:write_parquet",
}


@dataclass(frozen=True)
class ModeTraits:
    """What the rest of tablefeed knows of a mode. Extract reads these too, and cannot import the mode itself."""

    code: str
    merges: bool = False  # it matches rows by key, and they keep the values that the batch does not give
    deletes: bool = False  # it removes the rows that the batch lacks, so it must not get a partial batch


MODES = {
    "replace": ModeTraits("tablefeed.postgres.modes.replace:Replace", deletes=True),
    "append": ModeTraits("tablefeed.postgres.modes.append:Append"),
    "upsert": ModeTraits("tablefeed.postgres.modes.upsert:Upsert", merges=True),
    "sync": ModeTraits("tablefeed.postgres.modes.sync:Sync", merges=True, deletes=True),
}

FILE_MODE = "replace"  # the one mode that a file destination may name, since it is written whole
DEFAULT_MODE = "append"  # of `tablefeed load`, as it can destroy nothing
