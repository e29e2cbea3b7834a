"""Options that several commands share."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tablefeed.errors import UsageError
from tablefeed.pipeline.model import Read
from tablefeed.pipeline.registry import FORMATS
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


def add_count(parser: argparse.ArgumentParser, option: str, default: int, what: str, unit: str = "N") -> None:
    parser.add_argument(
        option, type=_positive, default=default, metavar=unit, help=f"{what}; {default} by default"
    )


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name:
        raise argparse.ArgumentTypeError(f'"{text}" has no NAME= in front')
    return name, value


def _add_pairs(parser: argparse.ArgumentParser, option: str, metavar: str, help: str) -> None:
    parser.add_argument(option, type=_pair, action="append", default=[], metavar=metavar, help=help)


def add_variables(parser: argparse.ArgumentParser) -> None:
    _add_pairs(parser, "--var", "NAME=VALUE", "override a variable")


def add_inputs(parser: argparse.ArgumentParser) -> None:
    _add_pairs(parser, "--input", "SOURCE=FILE", "read a source from this file")
    add_variables(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a file")
    add = group.add_argument
    add("--text", action="store_const", const=True, help="keep every column as text")
    add("--format", choices=FORMATS, help="by default, the content decides")
    add("--encoding", metavar="E", help="such as cp1252; UTF-8 by default")
    add("--no-header", dest="header", action="store_const", const=False, help="the first row is data")
    add("--header", action="store_const", const=True, help="the first row holds the names")
    add("--delimiter", metavar="C", help="one character, or the word tab")
    add("--escape", choices=("double", "backslash", "none"), help="how a quote is written inside quotes")
    add("--skip", metavar="N", help="lines above the header")
    add("--units", action=argparse.BooleanOptionalAction, help="whether a row of units follows the header")
    add("--footer", metavar="TEXT", help="what the footer starts with, or its count of rows")
    add("--decimal", metavar="C", help="the decimal mark: . or ,")
    add("--null", dest="nulls", action="append", metavar="TEXT", help="a value that means NULL")
    order = group.add_mutually_exclusive_group().add_argument
    order("--day-first", action="store_const", const=True, help="03/04/2024 is 3 April")
    order("--month-first", dest="day_first", action="store_const", const=False, help="it is 4 March")
    add("--timezone", metavar="ZONE", help="the zone of times that have none")
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--select", metavar="PATH", help="JMESPath to the records in a JSON file")


def source_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The reading options, as a pipeline file would hold them."""
    given = {name: getattr(arguments, name, None) for name in Read.model_fields}
    read = {name: value for name, value in given.items() if value is not None}
    return {"read": read, **({"select": arguments.select} if arguments.select else {})}
