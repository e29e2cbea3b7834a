"""tablefeed download"""

import argparse
import os
import re
from contextlib import suppress
from pathlib import Path

from tablefeed.aws.storage import BucketStorage
from tablefeed.cli import options
from tablefeed.cli.deployment import add_stack, find_stack
from tablefeed.cli.failures import chosen_batch, require_files
from tablefeed.cli.history import StackHistory
from tablefeed.cli.output import command_line, say, show, show_json
from tablefeed.cli.waiting import add_batch
from tablefeed.errors import UsageError
from tablefeed.pipeline.file import pipeline_files, read_pipeline
from tablefeed.pipeline.model import Pipeline

EXAMPLE = "tablefeed download courses.20270101T060000Z --config-env prod"

_BATCHES = options.STATE_FOLDER / "batches"
_LONGEST_NAME = 100


def configure(parser: argparse.ArgumentParser) -> None:
    add_batch(parser)
    parser.add_argument(
        "--output", type=Path, default=_BATCHES, metavar="FOLDER", help=f"{_BATCHES} by default"
    )
    options.add_pipelines(parser)
    add_stack(parser)


def main(arguments: argparse.Namespace) -> int:
    stack = find_stack(arguments)
    run = chosen_batch(StackHistory(stack), arguments.name)
    require_files(run)
    path = pipeline_files(arguments.pipelines).get(run.pipeline, arguments.pipelines / f"{run.pipeline}.yaml")
    pipeline: Pipeline | None = None
    with suppress(UsageError):  # a broken pipeline file may be the very thing that the user is fixing
        pipeline = read_pipeline(path)
    dropped_into = next(iter(pipeline.inbox_sources if pipeline else []), "SOURCE")
    storage = BucketStorage(stack.bucket, dropped_into)
    batch = storage.batch_at(run.batch_location or "")
    folder = arguments.output / _safe_name(batch.id)
    try:
        downloaded = storage.download(batch.parts, folder)
        files = [
            (part.source, file.replace(folder / f"{number}-{_safe_name(part.name)}"))
            for number, (part, file) in enumerate(zip(batch.parts, downloaded, strict=True), 1)
        ]
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error.strerror}. Give --output a folder.") from None

    sources = {source for source, _ in files}
    if "SOURCE" in sources:
        say(f"note: {path} does not tell which source takes dropped files. Put its name for SOURCE.")
    for name in pipeline.sources.keys() - sources if pipeline else ():
        say(f"note: the batch has no file for {name}, so the run would fetch that source.")
    words = ["run", str(path)]
    words += [word for source, file in files for word in ("--input", f"{source}={file}")]
    words += [word for name, value in batch.variables.items() for word in ("--var", f"{name}={value}")]
    line = command_line(*words, "--dry-run", *([] if os.environ.get(options.URL_VARIABLE) else ["--local"]))
    if arguments.json:
        listed = [{"source": source, "path": str(file)} for source, file in files]
        show_json(
            {"status": "downloaded", "error": None, "batch": batch.id, "files": listed, "command": line}
        )
    else:
        show(f"The files of {batch.id} are in {folder}. Try a corrected pipeline on them with\n  {line}")
    return 0


def _safe_name(name: str) -> str:
    """Makes an untrusted name safe as a file name: no folders, and no characters special to a shell."""
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[-_LONGEST_NAME:].lstrip(".") or "_"
