"""Opens a pipeline file, and reports all of its mistakes together."""

import difflib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tablefeed.errors import UsageError
from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.rules import Place, broken_rules

SUFFIXES = (".yaml", ".yml")

_WORDING = {
    "missing": "this key is missing",
    "model_type": "give keys and values here",
    "dict_type": "give keys and values here",
    "list_type": "give a list here",
    "string_type": "give one value here",
    "too_short": "give at least one",
}


def pipeline_files(folder: Path) -> dict[str, Path]:
    """A folder's pipelines, by name."""
    return {path.stem: path for path in sorted(folder.glob("*")) if path.suffix.lower() in SUFFIXES}


def read_pipeline(path: Path) -> Pipeline:
    import yaml

    from tablefeed.pipeline.document import Document

    try:
        document = Document(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: save the file in the UTF-8 encoding.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Indent with spaces, and quote a value that starts with % or holds {, } or a colon."
        raise UsageError(f"{path}, line {line}: this is not valid YAML: {error.problem}. {hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: {error}.") from None
    if not isinstance(document.content, dict):
        raise UsageError(f"{path}, line 1: a pipeline file has the keys sources and destinations.")
    return build_pipeline(document.content, path, document.mistakes, document.line_of)


def build_pipeline(
    content: dict[str, Any],
    path: Path,
    known_mistakes: list[tuple[Place, str]] | None = None,
    line_of: Callable[[Place], int] | None = None,
) -> Pipeline:
    mistakes = [*(known_mistakes or []), *broken_rules(content, path.parent)]
    try:
        pipeline = Pipeline.model_validate(content)
    except ValidationError as invalid:
        mistakes += [_explain(error) for error in invalid.errors()]
    if not mistakes:
        pipeline._path = path
        return pipeline
    if line_of is None:
        raise UsageError("\n".join(f"{place[-1]}: {problem}" for place, problem in mistakes))
    mistakes.sort(key=lambda mistake: line_of(mistake[0]))
    lines = [f"{path}, line {line_of(place)}, {_dotted(place)}: {text}" for place, text in mistakes]
    raise UsageError("\n".join(lines))


def _dotted(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")


def _explain(error: ErrorDetails) -> tuple[Place, str]:
    place = tuple(step for step in error["loc"] if step != "[key]")
    if error["type"] == "extra_forbidden":
        keys = _keys_at(place[:-1])
        nearest = difflib.get_close_matches(str(place[-1]).lower(), keys, 1, 0.5)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the keys here are {', '.join(keys)}"
        return place, f"unknown key; {hint}"
    if error["type"] == "literal_error":
        return place, f"choose {error['ctx']['expected']}"
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "give")
    return place, _WORDING.get(error["type"], message)


def _keys_at(place: Place) -> list[str]:
    section: type[BaseModel] = Pipeline
    steps = iter(place)
    for step in steps:
        field = section.model_fields.get(str(step))
        if field and (path := next(_sections_in(field.annotation, 0), None)):
            section, containers = path
            for _ in range(containers):
                next(steps, None)  # a source's name or a list's index
    return [field.alias or name for name, field in section.model_fields.items()]


def _sections_in(annotation: Any, containers: int) -> Iterator[tuple[type[BaseModel], int]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, containers
    is_annotated = hasattr(annotation, "__metadata__")
    is_container = getattr(annotation, "__origin__", None) in (dict, list) and not is_annotated
    for inner in get_args(annotation):
        yield from _sections_in(inner, containers + is_container)
