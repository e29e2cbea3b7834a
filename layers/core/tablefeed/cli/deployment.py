"""Finds the deployed stack that a command is for, from its options or from samconfig.toml."""

import argparse
import os
import tomllib
from pathlib import Path
from typing import Any

from tablefeed.aws.bucket import Bucket
from tablefeed.aws.stack import Stack
from tablefeed.cli.output import say
from tablefeed.errors import UsageError

SAM_CONFIG = Path("samconfig.toml")

_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_OPTIONS = ("config_env", "stack", "bucket", "region", "profile")


def add_stack(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the stack")
    group.add_argument("--config-env", metavar="ENV", help=f"the environment in {SAM_CONFIG}, such as prod")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument("--stack", metavar="NAME", help="the CloudFormation stack")
    choice.add_argument("--bucket", metavar="NAME", help="the stack's bucket, to do without CloudFormation")
    group.add_argument("--region", metavar="NAME", help="the AWS region")
    group.add_argument("--profile", metavar="NAME", help="the AWS profile")


def stack_words(arguments: argparse.Namespace) -> list[str]:
    """The stack options that the user gave, to repeat in a suggested command."""
    given = {name.replace("_", "-"): getattr(arguments, name) for name in _OPTIONS}
    return [word for name, value in given.items() if value for word in (f"--{name}", value)]


def find_stack(arguments: argparse.Namespace) -> Stack:
    # With --stack or --bucket, ignore the default environment: its profile may be for another account.
    is_named = arguments.stack or arguments.bucket
    saved = {} if is_named and not arguments.config_env else _saved(arguments.config_env)
    if region := arguments.region or saved.get("region"):
        os.environ["AWS_REGION"] = region
    if profile := arguments.profile or saved.get("profile"):
        os.environ["AWS_PROFILE"] = profile
        for variable in _KEY_VARIABLES:  # boto3 would prefer them to the profile
            os.environ.pop(variable, None)
    if arguments.bucket:
        return Stack(Bucket(arguments.bucket), extract_function="", dead_letter_queue="")
    if not (name := arguments.stack or saved.get("stack_name")):
        database = ", or a database with --database-url or --local" if "local" in arguments else ""
        raise UsageError(f"Name a stack with --stack, or run this beside its {SAM_CONFIG}{database}.")
    if not arguments.stack:
        say(f"Using the stack {name}, from {SAM_CONFIG}.")
    return Stack.named(name)


def _saved(environment: str | None) -> dict[str, Any]:
    """The parameters in samconfig.toml that `sam deploy` would use for this environment."""
    if not environment and not SAM_CONFIG.exists():
        return {}
    try:
        config = tomllib.loads(SAM_CONFIG.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{SAM_CONFIG} cannot be read: {error}. Name the stack with --stack.") from None
    environments = {name: value for name, value in config.items() if isinstance(value, dict)}
    if environment and environment not in environments:
        raise UsageError(f"{SAM_CONFIG} has no environment {environment}. It has {', '.join(environments)}.")
    sections = environments.get(environment or "default", {})
    return {
        key: value
        for section in ("global", "deploy")
        for key, value in sections.get(section, {}).get("parameters", {}).items()
    }
