"""Paces a source's requests, and tries again after a failure that may pass."""

import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from tablefeed.errors import PassingError
from tablefeed.extract.clock import Clock, OutOfTime
from tablefeed.pipeline.remote import Remote

MAX_BACKOFF_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 600

T = TypeVar("T")


class Setback(Exception):
    """One try failed, and the next may not."""

    def __init__(
        self, problem: str, retry_after: float = 0, throttled: bool = False, status: int = 0
    ) -> None:
        super().__init__(problem)
        self.retry_after = retry_after
        self.throttled = throttled
        self.status = status


class Retrier:
    """Shared by a source's threads, so that all of them slow down when the server asks one to."""

    def __init__(self, settings: Remote, clock: Clock, per_second: float | None = None) -> None:
        self._settings = settings
        self._clock = clock
        self._gap = 1 / per_second if per_second else 0
        self._lock = threading.Lock()
        self._next_turn = 0.0
        self._successes = 0

    def run(self, attempt: Callable[[], T]) -> T:
        failures, problem, successes = 0, "", self._successes
        try:
            while True:
                self._wait_for_turn()
                try:
                    result = attempt()
                except Setback as setback:
                    self._clock.check()  # the deadline itself breaks connections
                    problem = str(setback)
                    # If other threads succeeded meanwhile, they used up the quota and the server is well.
                    quota_was_used = setback.throttled and self._successes > successes
                    failures, successes = 1 if quota_was_used else failures + 1, self._successes
                    self._back_off(setback, failures)
                else:
                    self._successes += 1
                    return result
        except OutOfTime as stopped:
            raise OutOfTime(problem or str(stopped)) from None

    def _back_off(self, setback: Setback, failures: int) -> None:
        if failures > self._settings.retries:
            tries = "1 try" if failures == 1 else f"{failures} tries"
            raise PassingError(f"{setback}. Gave up after {tries}; run again when the server is well.")
        if setback.retry_after > MAX_RETRY_AFTER_SECONDS:
            raise PassingError(f"{setback}. It asks for a wait of {setback.retry_after:,.0f} seconds.")
        with self._lock:
            self._next_turn = max(self._next_turn, time.monotonic() + setback.retry_after)
        longest = self._settings.backoff.total_seconds() * 2 ** min(failures - 1, 20)
        self._clock.sleep(min(longest, MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1))

    def _wait_for_turn(self) -> None:
        while True:
            with self._lock:
                wait = self._next_turn - time.monotonic()
                if wait <= 0:
                    self._next_turn = time.monotonic() + self._gap
                    return self._clock.check()
            self._clock.sleep(wait)
