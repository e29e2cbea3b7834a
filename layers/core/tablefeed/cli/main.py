"""Parses the command line, and is the one place where an error becomes an exit status."""

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from tablefeed.cli.output import say, show_json, without_rows
from tablefeed.errors import TablefeedError, UsageError

# Each is a module of this package with `configure(parser)`, `main(arguments)` and an EXAMPLE. Only the chosen
# one is imported, since imports are a good part of a short run.
COMMANDS = {
    "demo": "run the example pipelines through the whole cloud flow, on this machine",
    "run": "run a pipeline file on this machine",
    "load": "load one file into one table",
    "preview": "show how a file or pipeline is read, with no database",
    "init": "write a pipeline file from a sample",
    "query": "print what a query gives, such as the rows of the --local database",
    "check": "check pipeline files, then their connections",
    "status": "show each pipeline's last run and freshness, and the batches that have failed",
    "runs": "list recent runs",
    "rejects": "show a run's rejected rows, or write them as CSV",
    "trigger": "start a deployed pipeline now",
    "download": "fetch a batch's files, to try a corrected pipeline on them",
    "reload": "have the stack load a batch again, with the pipeline that is now deployed",
    "skip": "have the stack give up on a failed batch",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.format_usage()}{self.prog}: {message}")


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    atexit.register(gc.freeze)  # skips garbage collection at exit, which takes a tenth of a short run
    try:
        arguments = _parser(words).parse_args(words)
        return int(arguments.main(arguments))
    except BrokenPipeError:
        return 141
    except (TablefeedError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        say(message)
        if "--json" in words:
            show_json(without_rows("failed", message))
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        say("Interrupted. A batch loads whole or not at all; tablefeed runs shows which.")
        return 130


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tablefeed", description="Keeps Postgres tables fed from APIs, SFTP servers and files."
    )
    if "--version" in words:
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=f"tablefeed {version('tablefeed')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name in words[:1]:
            module = importlib.import_module(f"tablefeed.cli.{name}")
            command.epilog = f"example:\n  {module.EXAMPLE}"
            command.add_argument(
                "--json", action="store_true", help="print one JSON object on standard output"
            )
            module.configure(command)
            command.set_defaults(main=module.main)
    return parser
