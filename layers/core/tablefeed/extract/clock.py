"""Stops every fetch of a run together: at the deadline, or when one of them has failed."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

THREAD_NAME = "tablefeed-extract"

_WIND_DOWN_SECONDS = 1.0

T = TypeVar("T")


class OutOfTime(Exception):
    """The run must end. The text, if any, is the failure that was being retried."""


class Clock:
    def __init__(self, deadline: float | None) -> None:
        left = threading.TIMEOUT_MAX if deadline is None else deadline - time.monotonic()
        self._end = time.monotonic() + left - min(_WIND_DOWN_SECONDS, left / 10)
        self._stopped = threading.Event()
        self._interrupts: list[Callable[[], object]] = []
        self._failures: list[BaseException] = []

    @property
    def left(self) -> float:
        return 0 if self._stopped.is_set() else max(0, self._end - time.monotonic())

    def check(self) -> None:
        if not self.left:
            raise OutOfTime

    def limit(self, seconds: float) -> float:
        """A timeout that ends no later than the run."""
        if not (left := self.left):
            raise OutOfTime
        return min(seconds, left)

    def sleep(self, seconds: float) -> None:
        if seconds >= self.left or self._stopped.wait(seconds):
            raise OutOfTime

    @contextmanager
    def running(self) -> Iterator[None]:
        timer = threading.Timer(self.left, self.stop)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Calls `interrupt` if the run stops meanwhile. No socket timeout ends a slow but steady download."""
        self._interrupts.append(interrupt)
        try:
            self.check()
            yield
        finally:
            self._interrupts.remove(interrupt)

    def together(self, jobs: Sequence[Callable[[], T]], at_once: int) -> list[T]:
        """The jobs' results in order. The first failure stops the run, and is the one raised."""
        with ThreadPoolExecutor(max(at_once, 1), THREAD_NAME) as pool:
            try:
                return list(pool.map(self._guarded, jobs))
            except BaseException as error:
                self._fail(error)
        raise self._failures[0]

    def _guarded(self, job: Callable[[], T]) -> T:
        try:
            return job()
        except Exception as error:
            self._fail(error)
            raise

    def _fail(self, error: BaseException) -> None:
        self._failures.append(error)
        self.stop()

    def stop(self) -> None:
        self._stopped.set()
        for interrupt in self._interrupts.copy():
            with suppress(OSError, ValueError, RuntimeError):  # it closed by itself just now
                interrupt()
