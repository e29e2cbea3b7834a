"""Rules between a pipeline's keys.

They look at the document and not at the model, so that they are reported along with every other mistake.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tablefeed.messages import listed
from tablefeed.pipeline.registry import CONNECTORS, FILE_MODE, MODES

Place = tuple[str | int, ...]
Mistakes = Iterator[tuple[Place, str]]


def is_in_request(place: Place) -> bool:
    """Whether the place lies in a source's remote section, such as `http:`."""
    return len(place) > 2 and place[0] == "sources" and place[2] in CONNECTORS


def broken_rules(document: dict[str, Any], folder: Path) -> Mistakes:
    sources = _mapping(document.get("sources"))
    kinds = {name: _mapping(source).keys() & CONNECTORS for name, source in sources.items()}
    for name in sources:
        if len(kinds[name]) > 1:
            yield ("sources", name), f"give only one of {listed(CONNECTORS)}"
    if document.get("schedule") and sources and not any(kinds.values()):
        needed = f"a source with {listed(CONNECTORS, 'or')}"
        yield ("schedule",), f"a schedule needs {needed}; dropped files load at once"
    if "batch_time" in _mapping(document.get("variables")):
        yield ("variables", "batch_time"), "tablefeed sets batch_time; choose another name"
    for name, default in _mapping(document.get("variables")).items():
        if isinstance(default, list | dict):
            yield ("variables", name), "give one value: text, a number, a date, true or false"
    if isinstance(transform := document.get("transform"), str):
        if not (match := re.fullmatch(r"(.+\.py):\w+", transform)):
            yield ("transform",), "write it as FILE.py:FUNCTION"
        elif not (folder / match[1]).is_file():
            yield ("transform",), f"there is no file {folder / match[1]}"
    destinations = document.get("destinations")
    seen = set()
    for index, destination in enumerate(destinations if isinstance(destinations, list) else []):
        if isinstance(destination, dict):
            for keys, problem in _destination(destination, list(sources), has_transform=bool(transform)):
                yield ("destinations", index, *keys), problem
            name = str(destination.get("table") or destination.get("file") or index)
            if name in seen:
                yield ("destinations", index), f"{name} is a destination twice; join the rows with union all"
            seen.add(name)


def _destination(given: dict[str, Any], sources: list[str], has_transform: bool) -> Mistakes:
    mode = given.get("mode")
    if bool(given.get("table")) == bool(given.get("file")):
        yield (), "give either table or file"
    elif given.get("file"):
        for key in given.keys() & {"mode", "key", "scope", "min_rows", "newest", "backfill"}:
            if (key, mode) != ("mode", FILE_MODE):
                yield (key,), f"a file is written whole, so it takes no {key}"
    elif not mode:
        yield (), f"mode is missing; choose {listed(MODES, 'or')}"
    merging, deleting = [m for m in MODES if MODES[m].merges], [m for m in MODES if MODES[m].deletes]
    is_known = isinstance(mode, str) and mode in MODES
    if mode in merging and not given.get("key"):
        yield ("mode",), f"{mode} needs a key: the columns that identify a row"
    if is_known and mode not in deleting and given.get("scope"):
        yield ("scope",), f"scope narrows {listed(deleting)} only"
    if is_known and mode not in merging and given.get("table") and given.get("newest"):
        yield ("newest",), f"newest chooses among the rows of a key, which only {listed(merging)} do"
    if given.get("sql") and given.get("from"):
        yield ("from",), "give either sql or from"
    elif given.get("from") and sources and not has_transform and given["from"] not in sources:
        yield ("from",), f"there is no source {given['from']}; the sources are {', '.join(sources)}"
    elif not given.get("sql") and not given.get("from") and len(sources) > 1 and not has_transform:
        yield (), f"say which rows it takes, with sql or from ({', '.join(sources)})"


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
