"""An incremental source's pass over all pages since its cursor, which may take several runs.

An API may return records in any order, so the cursor moves only when the pass is complete. A pass that
the deadline ends is taken up again at its last page. Records can move between pages meanwhile, so that
page's last record is saved as an anchor. If it is seen again, no record after it can have been missed.
"""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from tablefeed.errors import RunError
from tablefeed.extract.connector import Job, digest
from tablefeed.extract.http.cursor_value import CursorValue
from tablefeed.extract.http.page import Page
from tablefeed.extract.http.paging import Position
from tablefeed.extract.http.request import Request
from tablefeed.extract.references import References
from tablefeed.pipeline.remote import Incremental
from tablefeed.pipeline.remote.http import Http
from tablefeed.selection import search, to_json


class IncrementalPass:
    def __init__(self, job: Job, http: Http, settings: Incremental, references: References) -> None:
        self._job = job
        self._settings = settings
        self._field = partial(search, settings.field)
        self._start = None if settings.start is None else references.public(settings.start)
        # Other variables or list values ask for other records, so each set has a cursor of its own.
        self.key = digest((settings.field, settings.start, sorted(references.used.items())))
        self.state: dict[str, Any] = job.stored("sweeps").get(self.key, {})
        self._since = self._read(self.state.get("since"))
        self._asked = self._value_to_ask()
        self._plan = digest((http.url, http.query, http.body, http.form, http.paging, self._asked))
        self._warns_of_repeats = any(place.appends for place in job.pipeline.destinations)
        self.has_new_records = False
        self.restart()
        if (paused := self.state.get("paused")) and paused["plan"] == self._plan:
            self._resume(paused)

    def restart(self) -> None:
        self.position: Position = None
        self._began = datetime.now(UTC)
        self._greatest = self._since
        self._missing: list[str] = []  # anchors that have not been seen again
        self._anchor: str | None = None
        self._is_resuming = False

    def with_cursor(self, request: Request) -> Request:
        if self._asked is None:
            return request
        is_number = self._settings.in_ == "body" and self.state.get("is_number", self._asked.isdecimal())
        value = Decimal(self._asked) if is_number else self._asked
        return request.with_param(self._settings.param, value, self._settings.in_)

    def add_page(self, position: Position, page: Page) -> bool:
        """Tracks a page's values and anchor. False if it only repeats the page that the last run ended on."""
        was_resuming, self._is_resuming = self._is_resuming, False
        if not page.records:
            return True
        self._add_values(page.records)
        if self._missing:
            present = set(map(digest, page.records))
            self._missing = [anchor for anchor in self._missing if anchor not in present]
        is_repeat = was_resuming and digest(page.records[-1]) == self._anchor
        self.position, self._anchor = position, digest(page.records[-1])
        return not is_repeat

    def finish(self) -> None:
        self.state = {key: value for key, value in self.state.items() if key != "paused"}
        if self._missing:
            self._job.notes.append("the pages shifted between runs, so the next run asks for them again.")
        elif self._greatest:
            self.state["since"] = self._greatest.text

    def pause(self) -> None:
        if self._anchor:
            paused = {
                "plan": self._plan,
                "began": self._began.isoformat(),
                "greatest": self._greatest and self._greatest.text,
                "position": self._job.masker.conceal(to_json(self.position)),
                "anchors": [*(anchor for anchor in self._missing if anchor != self._anchor), self._anchor],
            }
            self.state = self.state | {"paused": paused}

    def _resume(self, paused: dict[str, Any]) -> None:
        try:
            self.position = json.loads(self._job.masker.reveal(paused["position"]) or "", parse_float=Decimal)
        except ValueError:  # it held a secret that is gone, so the pass starts again
            return
        self._began = datetime.fromisoformat(paused["began"])
        self._greatest = self._read(paused["greatest"])
        self._missing = paused["anchors"]
        self._anchor = self._missing[-1]
        self._is_resuming = True

    def _add_values(self, records: list[Any]) -> None:
        values = [value for value in map(self._field, records) if value not in (None, "")]
        if not values and not self._greatest:
            raise RunError(f"no record has the field {self._settings.field}. Check incremental and select.")
        for value in values:
            cursor = self._read(value)
            self.has_new_records = self.has_new_records or bool(cursor and cursor.is_after(self._since))
            if cursor and self._warns_of_repeats and not cursor.is_after(self._since):
                self._warns_of_repeats = False
                self._job.notes.append(
                    "some records came before too, and append adds them again. Use upsert."
                )
            # The cursor never passes the time that the pass began: fetched pages may have changed since.
            if cursor and cursor.is_after(self._greatest) and not cursor.is_later_than(self._began):
                self._greatest = cursor
                self.state = self.state | {"is_number": not isinstance(value, str)}
        if self._greatest and self._settings.overlap:
            self._greatest.earlier_by(self._settings.overlap)  # fails now, before such a cursor is stored

    def _value_to_ask(self) -> str | None:
        if self._since is None:
            return self._start
        since = self._since.earlier_by(self._settings.overlap) if self._settings.overlap else self._since
        return since.text

    def _read(self, value: object) -> CursorValue | None:
        if value is None:
            return None
        try:
            cursor = CursorValue.read(value, self._settings.format)
        except ValueError:
            raise RunError(
                f'{self._settings.field} is "{self._job.masker.shown(str(value), 60)}", which cannot be put '
                'in order. Give incremental.format, such as "%d/%m/%Y" or the word text.'
            ) from None
        return cursor.as_time() if isinstance(self._settings.overlap, timedelta) else cursor
