"""Decides whether the pages that came are the whole answer, and names the setting that would fetch the rest."""

import re
from collections.abc import Sequence

from tablefeed.errors import RunError
from tablefeed.extract.http.envelope import Envelope, as_count, is_given, is_link
from tablefeed.extract.http.fields import Field
from tablefeed.extract.http.page import Page
from tablefeed.extract.http.vocabulary import Role
from tablefeed.extract.masking import Masker
from tablefeed.selection import to_json


class Tally:
    """Adds up one request's pages. `skipped` is the count of records before them, or None if that is unknown."""

    def __init__(self, masker: Masker, skipped: int | None = 0) -> None:
        self._masker = masker
        self._earlier_records = skipped
        self._counts_pages = skipped == 0
        self._totals: list[Field] = []
        self._page_counts: list[Field] = []
        self._stated: set[int] = set()
        self.pages = 0
        self.last: Page | None = None

    def add(self, page: Page) -> None:
        envelope = page.envelope
        if failure := envelope.failure:
            raise self.refusal(
                "the reply reports a failure", failure, "Check the request, or run again later."
            )
        if self.last:
            self._earlier_records = self._records
        self.pages, self.last = self.pages + 1, page
        # Past the end, some APIs state a total of 0.
        is_past_end = self._ends_empty
        if total := envelope.total:
            self._stated.add(int(total.value))
            self._totals += [] if is_past_end and self._totals else [total]
        if (page_count := envelope.page_count) and not (is_past_end and self._page_counts):
            self._page_counts.append(page_count)

    @property
    def has_all(self) -> bool:
        """Whether every total that a page stated equals the number of records that came."""
        return bool(self._totals) and self._stated == {self._records}

    def sign_of_more(self, pointers: bool = True, positions: bool = True) -> Field | None:
        """The field that shows that more records exist. Once paging has worked, callers omit the weaker signs."""
        assert self.last
        envelope = self.last.envelope
        if envelope.flag:
            return envelope.flag
        if pointers and envelope.pointer and not envelope.says_last:
            return envelope.pointer
        return self.shortfall or (self._position(envelope) if pointers and positions else None)

    @property
    def shortfall(self) -> Field | None:
        """A stated total that was not reached. Totals change during a fetch, so only the lowest counts."""
        if (total := _least(self._totals)) and self._records is not None and int(total.value) > self._records:
            return total
        page_count = _least(self._page_counts) if self._counts_pages else None
        if page_count and int(page_count.value) > max(self.pages - self._ends_empty, 1):
            is_page_size = self.has_all and int(page_count.value) == self._records
            return None if is_page_size else page_count
        return None

    def refusal(self, problem: str, field: Field, advice: str) -> RunError:
        place = f"the header {field.path}" if field.is_header else field.path
        text = f"{place} is {self._masker.shown(to_json(field.value), 120)}"
        if field.role is Role.TOTAL:
            text += f", and {self._records:,} came" if self._records else ", and select finds none"
        ignore = f"If {field.path} means something else, set  ignore: [{quoted(field.path)}]"
        return RunError(f"{problem}: {text}. {advice} {ignore}")

    @property
    def _records(self) -> int | None:
        if self.last is None or self._earlier_records is None or self.last.count is None:
            return None
        return self._earlier_records + self.last.count

    @property
    def _ends_empty(self) -> bool:
        return bool(self.last and self.pages > 1 and self.last.is_empty)

    def _position(self, envelope: Envelope) -> Field | None:
        """Any cursor in the reply, unless something shows that this page is the last."""
        position, total = envelope.position, envelope.total
        has_counts = envelope.page_count or (total and total.name != "count" and self.has_all)
        if not position or has_counts or envelope.says_last or envelope.hints_last or self._records == 0:
            return None
        offset = as_count(position.value) if position.name == "offset" else None
        return None if offset is not None and offset < (self._records or 0) else position


def paging_for(envelope: Envelope, sign: Field) -> str | None:
    """The likeliest setting, as YAML. None for a cursor in a header, which no setting follows."""
    target = envelope.pointer or envelope.position
    if target and target.path == "link" and target.is_header:
        return "link_header"
    names = {field.name for field in envelope.fields}
    is_number = target and as_count(target.value) is not None
    if not target or (is_number and re.search(r"(page|number|offset|next)$", target.name)):
        return "offset" if names & {"offset", "nextoffset"} and "page" not in names else "page_number"
    if target.is_header:
        return None
    keys = [f"by: {'next_url' if is_link(target.value) else 'cursor'}", f"next: {quoted(target.path)}"]
    if not is_link(target.value) and (param := _param_for(target)) not in ("", "cursor"):
        keys.append(f"param: {param}")
    if sign.role is Role.MORE and not sign.is_header:
        keys.append(f"has_more: {quoted(sign.path)}")
    return f"{{{', '.join(keys)}}}"


def misspelling(expression: str, fields: Sequence[Field]) -> Field | None:
    """A field whose name is nearly the one that `paging.next` ends in."""
    from difflib import get_close_matches

    given = {field.path.rpartition(".")[2]: field for field in fields if is_given(field.value)}
    close = get_close_matches(expression.rpartition(".")[2], given, n=1, cutoff=0.8)
    return given[close[0]] if close else None


def quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][\w.-]*", text, re.ASCII) else "'" + text.replace("'", "''") + "'"


def _param_for(cursor: Field) -> str:
    """An API mostly takes `nextPageToken` back as `pageToken`."""
    key = re.sub(r"^next_?|\W", "", cursor.path.rpartition(".")[2], flags=re.IGNORECASE | re.ASCII)
    return "after" if cursor.name == "endcursor" else key[:1].lower() + key[1:]


def _least(counts: list[Field]) -> Field | None:
    return min(counts, key=lambda field: int(field.value), default=None)
