"""The pipelines that a function carries, and the rules that apply to them only when they are deployed."""

import os
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from tablefeed.aws import keys
from tablefeed.errors import UsageError
from tablefeed.messages import listed
from tablefeed.pipeline.file import pipeline_files, read_pipeline
from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.registry import CONNECTORS

# The span that a CloudWatch alarm can look back over.
SHORTEST_ALARM, LONGEST_ALARM = timedelta(minutes=1), timedelta(days=7)


def open_pipeline(name: str, bundled: Path) -> Pipeline:
    files = pipeline_files(Path(os.environ.get("TABLEFEED_PIPELINES") or bundled))
    if name not in files:
        raise UsageError(f"The stack has no pipeline {name}. Its pipelines: {', '.join(files) or 'none'}.")
    pipeline = read_pipeline(files[name])
    if problems := list(deploy_problems(pipeline)):
        raise UsageError("\n".join(f"{files[name]}: {problem}" for problem in problems))
    return pipeline


def deploy_problems(pipeline: Pipeline) -> Iterator[str]:
    """Why a valid pipeline cannot be deployed."""
    if not keys.PIPELINE_NAME.fullmatch(pipeline.name):
        yield "its name goes into S3 keys. Rename the file, with up to 64 letters, digits, - and _."
    if pipeline.inbox_sources and len(pipeline.sources) > 1:
        yield (
            f"{' and '.join(pipeline.inbox_sources)} would come from the inbox, but a dropped file is a "
            "whole batch and can feed only a pipeline of one source. Give every source "
            f"{listed(CONNECTORS, 'or')}, or split the pipeline."
        )
    if pipeline.expect_every is not None and not SHORTEST_ALARM <= pipeline.expect_every <= LONGEST_ALARM:
        yield "an alarm can wait from 1 minute to 7 days. Change expect_every, or leave it out."
