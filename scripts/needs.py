"""What a pipeline file asks of the stack: parameters, secrets, a schedule and an alarm."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import yaml

from tablefeed.aws.deployed import deploy_problems
from tablefeed.errors import UsageError
from tablefeed.pipeline.document import Document
from tablefeed.pipeline.file import pipeline_files, read_pipeline
from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.remote import REFERENCE
from tablefeed.pipeline.rules import is_in_request

_IN_TEMPLATE = ("schedule", "timezone", "expect_every")
_NAMES = {
    # Lambda sets AWS_ and LAMBDA_ names itself, and the template sets the other two.
    "env": r"(?!AWS_|LAMBDA_|TABLEFEED_|POWERTOOLS_)[A-Za-z][A-Za-z0-9_]+",
    "secret": r"[A-Za-z0-9/_+=.@:-]+",
    "ssm": r"[A-Za-z0-9/_.:-]+",
}


@dataclass
class References:
    env: set[str] = field(default_factory=set)
    load_env: set[str] = field(default_factory=set)  # those outside a request, which load reads too
    secret: set[str] = field(default_factory=set)
    ssm: set[str] = field(default_factory=set)


Needs = list[tuple[Pipeline, References]]


def read_needs(folder: Path) -> Needs:
    """Reports the mistakes of all the files together."""
    needs, mistakes = [], []
    for path in pipeline_files(folder).values():
        try:
            references = _references(path)
            # The values arrive with the deploy. "1" passes for a name, a number and text meanwhile.
            with patch.dict(os.environ, dict.fromkeys(references.load_env - os.environ.keys(), "1")):
                pipeline = read_pipeline(path)
        except UsageError as error:
            mistakes.append(str(error))
            continue
        mistakes += [f"{path}: {problem}" for problem in deploy_problems(pipeline)]
        needs.append((pipeline, references))
    if mistakes:
        raise UsageError("\n".join(mistakes))
    return needs


def _references(path: Path) -> References:
    found = References()
    try:
        scalars = Document(path.read_text(encoding="utf-8-sig")).scalars
    except (yaml.YAMLError, UnicodeDecodeError, RecursionError):
        return found  # read_pipeline explains it
    for place, node in scalars:
        for kind, given in REFERENCE.findall(node.value):
            if kind not in _NAMES:
                continue
            name = given if kind == "env" else given.partition("#")[0]
            where = f"{path}, line {node.start_mark.line + 1}"
            if place and place[0] in _IN_TEMPLATE:
                raise UsageError(f"{where}: {place[0]} goes into the template, so write its value here.")
            if not re.fullmatch(_NAMES[kind], name):
                raise UsageError(f"{where}: the stack cannot supply ${{{kind}:{name}}}. Choose another name.")
            getattr(found, kind).add(name)
            if kind == "env" and not is_in_request(place):
                found.load_env.add(name)
    return found
