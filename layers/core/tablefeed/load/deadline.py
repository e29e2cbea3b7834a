"""Stops a load in time to roll back and say so, before Lambda stops it without a word."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tablefeed.errors import PassingError

OUT_OF_TIME = "The load ran out of time and was rolled back. Give the function more time or memory."


class _Expired(BaseException):
    """Not an Exception, so that a transform's own `except` lets it through."""


def seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


@contextmanager
def until(deadline: float | None) -> Iterator[None]:
    """Only a signal can end a user's function or a DuckDB query, and only the main thread gets signals."""
    if deadline is None:
        yield
        return

    def expire(*_: object) -> None:
        raise _Expired

    is_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGALRM, expire) if is_main else None
    try:
        try:
            if is_main:
                signal.setitimer(signal.ITIMER_REAL, seconds_left(deadline))
            yield
        finally:
            if is_main:
                signal.setitimer(signal.ITIMER_REAL, 0)
                signal.signal(signal.SIGALRM, previous)
    except (_Expired, Exception) as error:
        if isinstance(error, _Expired) or time.monotonic() >= deadline:
            raise PassingError(OUT_OF_TIME) from None
        raise
    if time.monotonic() >= deadline:
        raise PassingError(OUT_OF_TIME)
