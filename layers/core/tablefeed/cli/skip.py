"""tablefeed skip"""

import argparse

from tablefeed.cli import waiting

EXAMPLE = "tablefeed skip courses.20270101T060000Z --config-env prod"


def configure(parser: argparse.ArgumentParser) -> None:
    waiting.add_batch(parser)
    waiting.add_waiting(parser)


def main(arguments: argparse.Namespace) -> int:
    return waiting.request("skip", arguments)
