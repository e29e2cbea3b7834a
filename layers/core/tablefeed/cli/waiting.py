"""Asks the stack for a run, and waits for its receipt."""

import argparse
import time
from dataclasses import replace

from tablefeed.aws.bucket import Bucket
from tablefeed.aws.receipts import run_receipt
from tablefeed.aws.requests import Action, send_request
from tablefeed.cli import options
from tablefeed.cli.deployment import add_stack, find_stack, stack_words
from tablefeed.cli.failures import chosen_batch, require_files
from tablefeed.cli.history import StackHistory
from tablefeed.cli.output import command_line, say, show, show_json, show_report, without_rows
from tablefeed.errors import TablefeedError
from tablefeed.report import run_id

WAIT_SECONDS = 960  # a function's longest run, and time for the queue
LONGEST_PAUSE_SECONDS = 3


def add_waiting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-wait", action="store_true", help="return once the stack has the request")
    options.add_count(parser, "--timeout", WAIT_SECONDS, "how long to wait for the load", "SECONDS")
    add_stack(parser)


def add_batch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="BATCH", help="or a pipeline, when it has just one failed batch")


def add_request(parser: argparse.ArgumentParser) -> None:
    add_batch(parser)
    add_waiting(parser)


def request(action: Action, arguments: argparse.Namespace) -> int:
    stack = find_stack(arguments)
    last = chosen_batch(StackHistory(stack), arguments.name)
    if action == "reload":
        require_files(last)
    request_id = send_request(stack.bucket, action, last)
    return outcome(stack.bucket, last.pipeline, last.batch, request_id, arguments)


def outcome(
    bucket: Bucket, pipeline: str, batch: str, request_id: str | None, arguments: argparse.Namespace
) -> int:
    """Waits for the run's receipt, unless --no-wait was given. Prints it, and returns the exit status."""
    run = run_id(pipeline, batch, request_id)
    identity = {"run": run, "pipeline": pipeline, "batch": batch}
    later = f"See how it ends with  {command_line('runs', pipeline, *stack_words(arguments))}"
    if arguments.no_wait:
        if arguments.json:
            show_json(without_rows("requested", None) | identity)
        else:
            show(f"The stack has the request for {batch}. {later}")
        return 0
    say(f"Waiting for the stack to finish with {batch}. Ctrl-C ends only the wait.")
    give_up, pause = time.monotonic() + arguments.timeout, 0.1
    problem = f"No receipt came within {arguments.timeout} seconds."
    try:
        while time.monotonic() < give_up:
            if report := run_receipt(bucket, pipeline, run):
                if report.unfinished:
                    report = replace(report, notes=[*report.notes, "The stack will try again by itself."])
                return show_report(report, arguments.json)
            time.sleep(pause := min(pause * 1.5, LONGEST_PAUSE_SECONDS))
    except TablefeedError as error:  # only the wait failed, so do not report the run as failed
        problem = str(error)
    say(problem := f"{problem} The request stands, and the tables may yet change. {later}")
    if arguments.json:
        show_json(without_rows("unknown", problem) | identity)
    return 3
