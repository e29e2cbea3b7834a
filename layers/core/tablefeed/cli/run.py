"""tablefeed run"""

import argparse
from dataclasses import replace
from functools import partial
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
    beginning = parser.add_mutually_exclusive_group().add_argument
    start = partial(beginning, dest="goes_on_from", action="store_const", default="cursor")
    start("--start-over", const="start", help="ignore the cursors, and fetch everything again")
    start(
        "--renamed",
        const="former cursor",
        help="go on from the cursors that the pipeline or its sources left under former names",
    )
    parser.add_argument(
        "--output", default=".", metavar="FOLDER", help="where file destinations go; here by default"
    )


def main(arguments: argparse.Namespace) -> int:
    path = arguments.pipeline
    path = path if path.exists() else pipeline_files(Path("pipelines")).get(str(path), path)
    pipeline = read_pipeline(path)
    batch = new_batch(pipeline, arguments.input, arguments.var)
    return run_and_show(pipeline, replace(batch, goes_on_from=arguments.goes_on_from), arguments)
