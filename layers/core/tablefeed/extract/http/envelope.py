"""What a reply says about itself: that it failed, that more is to come, or how much there is."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from tablefeed.extract.http.fields import Field, leaves
from tablefeed.extract.http.request import Request
from tablefeed.extract.http.vocabulary import OF_A_MESSAGE, Role, normalized

_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_NOTHING = re.compile(r"|none|null|nil|false|0+|-1", re.IGNORECASE)
_ALL_WELL = re.compile(r"ok|200|success(ful)?|no[ _]?errors?", re.IGNORECASE)
_ZONE = re.compile(r"[-+][0-9:]+|Z|UTC.*")


def as_flag(value: object) -> bool | None:
    return True if str(value).startswith("MORE_RESULTS") else _FLAGS.get(str(value).lower())


def as_count(value: object) -> int | None:
    """None for anything but a whole number. Even 120.00 is an amount, and not a count."""
    return int(str(value)) if re.fullmatch(r"[0-9]{1,18}", str(value)) else None


def is_given(value: Any) -> bool:
    return any(not _NOTHING.fullmatch(str(leaf).strip()) for _, leaf in leaves(value))


class Envelope:
    def __init__(self, fields: Iterable[Field], request: Request, ignore: Sequence[str]) -> None:
        self.fields = [field for field in fields if not any(_is_under(field.path, path) for path in ignore)]
        self._request = request

    @property
    def failure(self) -> Field | None:
        errors = [field for field in self._having(Role.ERROR) if _reports_a_problem(field.value)]
        return next(iter(errors or filter(_denies_success, self._having(Role.SUCCESS))), None)

    @property
    def messages(self) -> list[Field]:
        return [f for f in self.fields if OF_A_MESSAGE.fullmatch(f.name) and _reports_a_problem(f.value)]

    @property
    def flag(self) -> Field | None:
        """A flag that says that this is not all."""
        remaining = [f for f in self._having(Role.CUT) if "remaining" in f.name and as_count(f.value)]
        cut = remaining + self._flags(True, Role.CUT)
        has_more = self._flags(True, Role.MORE) + [f for f in self._having(Role.NEXT) if f.value is True]
        return next(iter(has_more + cut + self._flags(False, Role.LAST, Role.DONE)), None)

    @property
    def says_last(self) -> bool:
        """Whether a flag marks the last page. It may still name a next page, to poll for later records."""
        return bool(self._flags(False, Role.MORE) or self._flags(True, Role.LAST))

    @property
    def hints_last(self) -> bool:
        """Weaker than `says_last`: it overrules a `position`, but not a `pointer` or a `flag`."""
        has_no_next = any(not is_given(f.value) for f in self._having(Role.NEXT) if not f.is_header)
        is_uncut = any(field.name.endswith("truncated") for field in self._flags(False, Role.CUT))
        return has_no_next or is_uncut or bool(self._flags(True, Role.DONE))

    @property
    def pointer(self) -> Field | None:
        """A link or a cursor to the next page; a link, if there are both."""
        pointers = [field for field in self._having(Role.NEXT) if self._leads_to_another_page(field)]
        return next(iter(sorted(pointers, key=lambda field: not is_link(field.value))), None)

    @property
    def position(self) -> Field | None:
        positions = [field for field in self._having(Role.POSITION) if not _ZONE.fullmatch(str(field.value))]
        return next(filter(self._leads_to_another_page, positions), None)

    @property
    def total(self) -> Field | None:
        totals = self._counts(self._having(Role.TOTAL))
        # Beside a total, a bare `count` is the size of the page.
        return _greatest([field for field in totals if field.name != "count"] or totals)

    @property
    def page_count(self) -> Field | None:
        last_pages = [field for field in self._having(Role.LAST) if field.name == "lastpage"]
        return _greatest(self._counts(self._having(Role.PAGES) + last_pages))

    def _having(self, *roles: Role) -> list[Field]:
        return [field for field in self.fields if field.role in roles]

    def _flags(self, state: bool, *roles: Role) -> list[Field]:
        # `last: 1` may be a page's number, and `completed: 0` a count.
        fields = [field for field in self._having(*roles) if as_flag(field.value) is state]
        return [f for f in fields if f.role in (Role.MORE, Role.CUT) or as_count(f.value) is None]

    def _counts(self, fields: list[Field]) -> list[Field]:
        return [field for field in fields if as_count(field.value) is not None and not self._is_echo(field)]

    def _leads_to_another_page(self, field: Field) -> bool:
        if isinstance(field.value, bool) or not is_given(field.value) or self._is_echo(field):
            return False
        if is_link(field.value):
            return bool(urljoin(self._request.url, field.value) != self._request.url)
        current = [other.value for other in self.fields if other.name in ("page", "currentpage")]
        return not (field.name == "nextpage" and field.value in current)

    def _is_echo(self, field: Field) -> bool:
        """Whether it only repeats a parameter of the request."""
        sent = [*parse_qsl(urlsplit(self._request.url).query), *leaves(self._request.body)]
        pairs = {(normalized(key.rpartition(".")[2]), str(value)) for key, value in sent}
        return (field.name, str(field.value)) in pairs


def is_link(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("http://", "https://", "/", "?"))


def _is_under(path: str, ignored: str) -> bool:
    return path == ignored.lower() or path == ignored or path.startswith((f"{ignored}.", f"{ignored}["))


def _reports_a_problem(value: Any) -> bool:
    return any(is_given(leaf) and not _ALL_WELL.fullmatch(str(leaf)) for _, leaf in leaves(value))


def _denies_success(field: Field) -> bool:
    if field.name == "status":
        return field.value is False or str(field.value).lower() in ("error", "fail", "partial")
    return as_flag(field.value) is False


def _greatest(counts: list[Field]) -> Field | None:
    return max(counts, key=lambda field: int(field.value), default=None)
