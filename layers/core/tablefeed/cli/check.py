"""tablefeed check"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from pathlib import Path

from tablefeed.aws.deployed import deploy_problems
from tablefeed.cli import options
from tablefeed.cli.connections import database_steps, pipeline_steps, stack_steps
from tablefeed.cli.deployment import find_stack, stack_words
from tablefeed.cli.history import add_history, means_database
from tablefeed.cli.output import say, show, show_json
from tablefeed.errors import TablefeedError, UsageError
from tablefeed.pipeline.file import SUFFIXES, pipeline_files, read_pipeline
from tablefeed.pipeline.model import Pipeline
from tablefeed.run.rehearsal import Step, rehearse

EXAMPLE = "tablefeed check courses --local"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="PIPELINE", help="a name or a file; all by default")
    parser.add_argument("--offline", action="store_true", help="check only the files")
    options.add_pipelines(parser)
    add_history(parser)


def main(arguments: argparse.Namespace) -> int:
    steps: list[Step] = []

    def record(step: Step) -> None:
        steps.append(step)
        detail = step.detail.replace("\n", "\n" + " " * 9)
        (say if arguments.json else show)(f"{step.status:<8} {step.subject}: {detail}")

    paths, by_hand = _chosen_files(arguments), means_database(arguments)
    pipelines = []
    for path in paths:
        pipeline, step = _check_file(path, by_hand, arguments.offline)
        record(step)
        pipelines += [pipeline] if pipeline else []
    has_wrong_file = any(step.status == "failed" for step in steps)
    if not arguments.offline:
        for step in _connection_steps(pipelines, by_hand, arguments):
            record(step)
    failed = [step for step in steps if step.status == "failed"]
    if arguments.json:
        error = "\n".join(f"{step.subject}: {step.detail}" for step in failed) or None
        show_json({"status": "failed" if failed else "ok", "error": error, "steps": list(map(asdict, steps))})
    return 2 if has_wrong_file else 1 if failed else 0


def _chosen_files(arguments: argparse.Namespace) -> list[Path]:
    files = pipeline_files(arguments.pipelines)
    if not arguments.names and not files:
        raise UsageError(
            f"There is no pipeline file in {arguments.pipelines}. Name one, or give --pipelines."
        )
    for name in arguments.names:
        if name not in files and Path(name).suffix.lower() not in SUFFIXES:
            raise UsageError(
                f"{arguments.pipelines} has no pipeline {name}. It has {', '.join(files) or 'none'}."
            )
    return [files.get(name, Path(name)) for name in arguments.names or files]


def _check_file(path: Path, by_hand: bool, offline: bool) -> tuple[Pipeline | None, Step]:
    """Shows warnings only when offline. Otherwise later steps settle them with real samples and tables."""
    try:
        pipeline = read_pipeline(path)
        with redirect_stdout(sys.stderr):  # importing a transform may print
            steps = rehearse(pipeline, {}, None)
    except UsageError as error:
        return None, Step(path.stem, "failed", str(error))
    if failures := [f"{path}: {step.detail}" for step in steps if step.status == "failed"]:
        return None, Step(path.stem, "failed", "\n".join(failures))
    problems = [f"{path} cannot be deployed: {text}" for text in deploy_problems(pipeline)]
    doubts = [f"{path}: {step.detail}" for step in steps if step.status == "warning" and offline]
    if problems or doubts:
        is_failure = problems and not by_hand
        return pipeline, Step(path.stem, "failed" if is_failure else "warning", "\n".join(problems + doubts))
    return pipeline, Step(path.stem, "ok", f"{path} is valid")


def _connection_steps(
    pipelines: list[Pipeline], by_hand: bool, arguments: argparse.Namespace
) -> Iterator[Step]:
    """The stack comes before the sources, because its region and profile also find their secrets."""
    with ExitStack() as connections:
        session = None
        try:
            if by_hand:
                database = connections.enter_context(options.open_database(arguments))
                opened = connections.enter_context(database.connect())
                yield from database_steps(opened)
                session = opened
            elif stack_words(arguments):
                yield from stack_steps(find_stack(arguments))
            else:
                advice = "give --database-url or --local, or --config-env for a stack"
                yield Step("database", "skipped", advice)
        except TablefeedError as error:
            yield Step("database" if by_hand else "stack", "failed", str(error))
        for pipeline in pipelines:
            with redirect_stdout(sys.stderr):  # a transform may print
                steps = list(pipeline_steps(pipeline, session))
            yield from steps
