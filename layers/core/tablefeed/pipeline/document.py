"""Reads YAML into dicts, lists and text, and remembers each one's line."""

import os
import re
from typing import Any

import yaml

from tablefeed.messages import listed
from tablefeed.pipeline.registry import CONNECTORS
from tablefeed.pipeline.rules import Place, is_in_request
from tablefeed.pipeline.variables import typed

MAX_VALUES = 100_000  # aliases can make a short file huge
MAX_DEPTH = 40

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Document:
    """Values stay text until the model types them, so `no`, `NULL` and `007` mean what they say."""

    def __init__(self, text: str) -> None:
        self.lines: dict[Place, int] = {(): 1}
        self.mistakes: list[tuple[Place, str]] = []
        self.scalars: list[tuple[Place, yaml.Node]] = []  # as written, with their references
        root = yaml.compose(text, _LOADER)
        self.content = root and self._value(root, ())

    def line_of(self, place: Place) -> int:
        while place not in self.lines:
            place = place[:-1]
        return self.lines[place]

    def _value(self, node: yaml.Node, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if len(self.lines) > MAX_VALUES or len(place) > MAX_DEPTH:
            raise yaml.YAMLError(f"it has over {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        return self._scalar(node, place)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = str(key_node.value)
            if key == "<<" and isinstance(value_node, yaml.MappingNode):
                merged |= self._value(value_node, place)
                continue
            last = next(reversed(own), None)
            if last and re.fullmatch(r"[a-zA-Z ]+\( *\d+,\d+ *\)(\[\])?", f"{own[last]},{key}"):
                own[last] += f",{key}"  # in braces, YAML ends numeric(8,2) at its comma
                continue
            self.lines[(*place, key)] = key_node.start_mark.line + 1
            if key in own:
                self.mistakes.append(((*place, key), "this key is given twice"))
            own[key] = self._value(value_node, (*place, key))
        return merged | own

    def _scalar(self, node: yaml.Node, place: Place) -> Any:
        self.scalars.append((place, node))
        text: str = node.value
        in_request = is_in_request(place)
        if not in_request:  # extract resolves a request's references, when it makes the request
            text = re.sub(r"\$\{(env|secret|ssm):([^}]*)\}", lambda match: self._resolve(match, place), text)
        if getattr(node, "style", None):
            return text
        if place[:1] == ("variables",) or (in_request and place[3:4] == ("body",)):
            return None if text in ("", "null", "~") else typed(text)
        return text or None

    def _resolve(self, reference: re.Match[str], place: Place) -> str:
        kind, name = reference.groups()
        if kind != "env":
            self.mistakes.append((place, f"secrets can be used only under {listed(CONNECTORS)}"))
        elif name not in os.environ:
            self.mistakes.append((place, f"the environment variable {name} is not set"))
        else:
            return os.environ[name]
        return reference[0]
