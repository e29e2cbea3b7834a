"""tablefeed trigger"""

import argparse
from dataclasses import replace

from tablefeed.aws import keys
from tablefeed.aws.events import Trigger
from tablefeed.cli import options, waiting
from tablefeed.cli.deployment import find_stack
from tablefeed.cli.output import say
from tablefeed.errors import UsageError

EXAMPLE = "tablefeed trigger members --var month=4 --config-env prod"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="PIPELINE")
    options.add_variables(parser)
    parser.add_argument("--function", metavar="NAME", help="the extract function; goes with --bucket")
    waiting.add_waiting(parser)


def main(arguments: argparse.Namespace) -> int:
    if not keys.PIPELINE_NAME.fullmatch(arguments.pipeline):
        raise UsageError("Give a deployed pipeline's name: that of its file, with no folder or .yaml.")
    if bool(arguments.bucket) != bool(arguments.function):
        raise UsageError("Give both --bucket and --function, or name the stack with --stack.")
    stack = find_stack(arguments)
    stack = replace(stack, extract_function=arguments.function or stack.extract_function)
    trigger = Trigger(arguments.pipeline, variables=dict(arguments.var))
    if arguments.no_wait:
        stack.start_extract(trigger)
        batch = trigger.batch_id
    else:
        say(f"Fetching {trigger.pipeline}.")
        batch = stack.extract(trigger)["batch"]  # a failed or skipped extract has an id of its own
    return waiting.outcome(stack.bucket, trigger.pipeline, batch, None, arguments)
