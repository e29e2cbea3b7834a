"""tablefeed load"""

import argparse
from pathlib import Path

from tablefeed.cli import options
from tablefeed.cli.by_hand import new_batch, run_and_show
from tablefeed.pipeline.file import build_pipeline
from tablefeed.pipeline.registry import DEFAULT_MODE, MODES

EXAMPLE = "tablefeed load orders.xlsx --table shop.orders --mode upsert --key order_id --local"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--table", required=True, metavar="NAME", help="TABLE or SCHEMA.TABLE; created if there is none"
    )
    parser.add_argument("--mode", choices=MODES, default=DEFAULT_MODE, help=f"{DEFAULT_MODE} by default")
    parser.add_argument("--key", action="append", default=[], metavar="COLUMN", help="for upsert and sync")
    parser.add_argument("--scope", action="append", default=[], metavar="COLUMN", help="for replace and sync")
    parser.add_argument("--max-rejects", default="0", metavar="N", help="a count or a share, such as 1%%")
    parser.add_argument("--min-rows", metavar="N", help="a count or a share of the table")
    parser.add_argument("--dry-run", action="store_true", help="do everything, then roll back")
    parser.set_defaults(output=".")
    options.add_database(parser)
    options.add_reading(parser)


def main(arguments: argparse.Namespace) -> int:
    destination = {name: getattr(arguments, name) for name in ("table", "mode", "key", "scope", "min_rows")}
    content = {
        "max_rejects": arguments.max_rejects,
        "sources": {"file": options.source_settings(arguments)},
        "destinations": [destination],
    }
    pipeline = build_pipeline(content, Path(f"load:{arguments.table.replace('/', '_')}.yaml"))
    return run_and_show(pipeline, new_batch(pipeline, [("file", arguments.file)], []), arguments)
