"""tablefeed run"""

import argparse
from pathlib import Path

from tablefeed.cli import options
from tablefeed.cli.by_hand import new_batch, run_and_show
from tablefeed.pipeline.file import pipeline_files, read_pipeline

EXAMPLE = "tablefeed run pipelines/customers.yaml --input customers=customers.csv --local"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, metavar="PIPELINE.yaml")
    options.add_inputs(parser)
    options.add_database(parser)
    parser.add_argument("--dry-run", action="store_true", help="do everything, then roll back")
    parser.add_argument(
        "--output", default=".", metavar="FOLDER", help="where file destinations go; here by default"
    )


def main(arguments: argparse.Namespace) -> int:
    path = arguments.pipeline
    pipeline = read_pipeline(
        path if path.exists() else pipeline_files(Path("pipelines")).get(str(path), path)
    )
    return run_and_show(pipeline, new_batch(pipeline, arguments.input, arguments.var), arguments)
