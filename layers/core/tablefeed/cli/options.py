"""Options that several commands share."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tablefeed.errors import UsageError
from tablefeed.pipeline.model import Read
from tablefeed.postgres.session import Database

STATE_FOLDER = Path(".tablefeed")
URL_VARIABLE = "TABLEFEED_DATABASE_URL"


def add_database(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_argument_group("the database").add_mutually_exclusive_group()
    choice.add_argument(
        "--database-url", metavar="URL", help=f"postgresql://USER:PASSWORD@HOST/NAME; or set {URL_VARIABLE}"
    )
    choice.add_argument(
        "--local", action="store_true", help=f"use a private Postgres that keeps its data in {STATE_FOLDER}/"
    )


def names_database(arguments: argparse.Namespace) -> bool:
    return bool(arguments.local or arguments.database_url or os.environ.get(URL_VARIABLE))


@contextmanager
def open_database(arguments: argparse.Namespace) -> Iterator[Database]:
    if not names_database(arguments):
        raise UsageError(
            f"Name a database with --database-url or {URL_VARIABLE}, or use --local for a private one."
        )
    if arguments.local:
        from tablefeed.local.postgres import private_postgres

        with private_postgres(STATE_FOLDER / "postgres") as server:
            yield server.database
    else:
        yield Database.from_url(arguments.database_url or os.environ[URL_VARIABLE])


def add_pipelines(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pipelines",
        type=Path,
        default=Path("pipelines"),
        metavar="FOLDER",
        help="the folder of pipeline files; pipelines by default",
    )


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name:
        raise argparse.ArgumentTypeError(f'"{text}" has no NAME= in front')
    return name, value


def add_variables(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--var", type=_pair, action="append", default=[], metavar="NAME=VALUE", help="override a variable"
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        type=_pair,
        action="append",
        default=[],
        metavar="SOURCE=FILE",
        help="read a source from this file",
    )
    add_variables(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a file")
    group.add_argument("--text", action="store_const", const=True, help="keep every column as text")
    group.add_argument("--encoding", metavar="E", help="such as cp1252; UTF-8 by default")
    group.add_argument(
        "--no-header", dest="header", action="store_const", const=False, help="the first row is data"
    )
    group.add_argument("--header", action="store_const", const=True, help="the first row holds the names")
    group.add_argument("--delimiter", metavar="C", help="one character, or the word tab")
    group.add_argument(
        "--escape", choices=("double", "backslash", "none"), help="how a quote is written inside quotes"
    )
    group.add_argument("--skip", metavar="N", help="lines above the header")
    group.add_argument(
        "--units", action=argparse.BooleanOptionalAction, help="whether a row of units follows the header"
    )
    group.add_argument("--footer", metavar="TEXT", help="what the footer starts with, or its count of rows")
    group.add_argument("--decimal", metavar="C", help="the decimal mark: . or ,")
    group.add_argument(
        "--null", dest="nulls", action="append", metavar="TEXT", help="a value that means NULL"
    )
    order = group.add_mutually_exclusive_group().add_argument
    order("--day-first", action="store_const", const=True, help="03/04/2024 is 3 April")
    order("--month-first", dest="day_first", action="store_const", const=False, help="it is 4 March")
    group.add_argument("--timezone", metavar="ZONE", help="the zone of times that have none")
    group.add_argument("--sheet", metavar="NAME", help="the workbook's sheet")
    group.add_argument("--select", metavar="PATH", help="JMESPath to the records in a JSON file")


def source_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The reading options, as a pipeline file would hold them."""
    read = {
        name: value for name in Read.model_fields if (value := getattr(arguments, name, None)) is not None
    }
    return {"read": read, **({"select": arguments.select} if arguments.select else {})}
