"""Lists the fields of a reply's envelope: its headers, and all that its body holds outside the records."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

from tablefeed.extract.http import vocabulary
from tablefeed.extract.http.outline import ITEMS_KEPT
from tablefeed.extract.http.vocabulary import Role, normalized, role_of
from tablefeed.selection import extend_path

_LINK = re.compile(r'<([^>]*)>((?:[^,"]|"[^"]*")*)')
_LINK_PARAM = re.compile(r';\s*([^\s=;]+)\s*=\s*(?:"([^"]*)"|([^;\s]*))')
_VENDOR = re.compile(
    r"^(?!(?:has|next|prev\w*|start|end)-)\w+-(?=total|cursor|continuation|next|has-|locator|after$)"
)
_RANGE = re.compile(r"(?!bytes)\w*[ =]?[0-9]+-[0-9]+/([0-9]+)")


@dataclass(frozen=True)
class Field:
    path: str  # JMESPath, or a header's name
    name: str
    value: Any
    role: Role | None
    is_header: bool = False


def next_link(header: str) -> str | None:
    for url, params in _LINK.findall(header):
        for name, quoted, bare in _LINK_PARAM.findall(params):
            if name.lower() == "rel" and "next" in (quoted or bare).lower().split():
                return str(url)
    return None


def header_fields(headers: Mapping[str, str]) -> Iterator[Field]:
    for header, value in headers.items():
        if header == "link":
            yield Field(header, "next", next_link(value), Role.NEXT, is_header=True)
        elif header == "content-range" and (found := _RANGE.fullmatch(value)):
            yield Field(header, "total", found[1], Role.TOTAL, is_header=True)
        elif "pag" in header and value.startswith("{"):
            with suppress(ValueError):
                for field in body_fields(json.loads(value), [None]):
                    yield Field(header, field.name, field.value, field.role, is_header=True)
        elif not vocabulary.OTHER_SUBJECT.search(normalized(header)):
            name = normalized(_VENDOR.sub("", header.removeprefix("x-")))
            if (role := role_of(name, "")) and name not in ("token", "status"):
                yield Field(header, name, value, role, is_header=True)


def body_fields(body: Any, steps: Sequence[str | int | None]) -> Iterator[Field]:
    """`steps` lead to the records. Without any, the whole body is one record, or wraps some."""
    records_name = next((normalized(step) for step in reversed(steps) if isinstance(step, str)), "")
    walk = _Walk(records_name)
    if steps:
        yield from walk.toward(body, steps, "")
    elif isinstance(body, dict) and all(map(_is_about_the_reply, body)):
        yield from walk.members(body, "", holds_records=True)


def wrapper_fields(record: Any, steps: Sequence[str | int]) -> Iterator[Field]:
    """An object that loads as one row may still be a first page. Only names that clearly mean paging count."""
    if isinstance(record, dict) and not _is_record(record) and ("data" in record or _has_a_list(record)):
        fields = _Walk(None).members(record, reduce(extend_path, steps, ""), holds_records=True)
        yield from (field for field in fields if not vocabulary.AMBIGUOUS.fullmatch(field.name))


@dataclass(frozen=True)
class _Walk:
    records_name: str | None

    def toward(self, value: Any, steps: Sequence[str | int | None], path: str) -> Iterator[Field]:
        if not steps:
            return
        step = steps[0]
        if isinstance(value, dict):
            others = {key: value[key] for key in value if key != step}
            yield from self.members(others, path, holds_records=True)
            if isinstance(step, str):
                yield from self.toward(value.get(step), steps[1:], extend_path(path, step))
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            yield from self.toward(value[step], steps[1:], extend_path(path, step))
            if isinstance(value[step], list):  # as in [{"pages": 3}, [records]]
                for index, item in enumerate(value[:ITEMS_KEPT]):
                    if isinstance(item, dict):
                        yield from self.members(item, extend_path(path, index), holds_records=True)

    def members(self, holder: dict[str, Any], at: str, holds_records: bool = False) -> Iterator[Field]:
        """With `holds_records`, a status in this object is that of the whole reply."""
        is_record = _is_record(holder) and not re.search(r"pagin|meta", at, re.IGNORECASE)
        for key, value in holder.items():
            name, path = normalized(key), extend_path(at, key)
            role = role_of(name, self.records_name or "")
            if vocabulary.OTHER_SUBJECT.search(name) and role is None:
                continue
            is_own_field = is_record and vocabulary.AMBIGUOUS.fullmatch(name)
            if is_own_field or (name == "after" and holder.get("before")):
                role = None  # beside `before`, `after` is only where this page ends
            if not holds_records and (role is Role.SUCCESS or (role is Role.ERROR and type(value) is int)):
                role = None
            is_object = isinstance(value, dict)
            if role is Role.NEXT and isinstance(value, dict | list) and value:
                yield from (Field(inner, name, leaf, role) for inner, leaf in leaves(value, path))
            elif role is Role.TOTAL and is_object and "value" in value and not _is_record(value):
                yield Field(extend_path(path, "value"), name, value["value"], role)
            elif is_object and value and role is not Role.ERROR:
                if not self._is_another_list(value):
                    yield from self.members(value, path)
            else:
                yield Field(path, name, value, role)
                if isinstance(value, list):
                    yield from _next_links(value, path)

    def _is_another_list(self, holder: dict[str, Any]) -> bool:
        """Whether it wraps another list, so that its counts and cursors are not about our records."""
        return self.records_name is not None and any(
            isinstance(value, list)
            and (vocabulary.OF_A_LIST.fullmatch(key) or normalized(key) == self.records_name)
            for key, value in holder.items()
        )


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value[:ITEMS_KEPT]):
            yield from leaves(item, extend_path(path, step))
    else:
        yield path, value


def _next_links(items: list[Any], path: str) -> Iterator[Field]:
    """The items of other arrays are records too, so only links such as {rel: next, href: URL} are read."""
    for item in items[:ITEMS_KEPT]:
        if isinstance(item, dict):
            relation = next((key for key in ("rel", "relation") if item.get(key) == "next"), None)
            target = next((key for key in ("href", "url", "uri") if key in item), None)
            if relation and target:
                yield Field(f"{path}[?{relation}=='next'].{target} | [0]", "next", item[target], Role.NEXT)


def _is_record(holder: dict[str, Any]) -> bool:
    names = list(map(normalized, holder))
    is_page = any(map(vocabulary.OF_A_PAGE.fullmatch, names))
    return not is_page and any(map(vocabulary.OF_A_RECORD.fullmatch, names))


def _is_about_the_reply(key: str) -> bool:
    name = normalized(key)
    is_outcome = role_of(name, "") in (Role.ERROR, Role.SUCCESS)
    return is_outcome or any(n.fullmatch(name) for n in (vocabulary.OF_A_MESSAGE, vocabulary.OF_ANY_REPLY))


def _has_a_list(holder: dict[str, Any]) -> bool:
    return any(
        _has_a_list(value) if isinstance(value, dict) else isinstance(value, list) and value
        for value in holder.values()
    )
