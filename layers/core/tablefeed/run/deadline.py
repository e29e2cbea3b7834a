"""Stops a load in time to roll back and say so, before Lambda stops it without a word."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tablefeed.duck import Engine
from tablefeed.errors import PassingError

OUT_OF_TIME = "The load ran out of time and was rolled back. Give the function more time or memory."

_AGAIN_SECONDS = 0.5  # the first alarm may be taken for a bad value, which starts a second reading


class _Expired(BaseException):
    """Not an Exception, so that a transform's own `except` lets it through."""


def seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


@contextmanager
def interrupting(engine: Engine, deadline: float | None) -> Iterator[None]:
    """DuckDB looks for signals only between tasks, and one task can last for hours."""
    if deadline is None:
        yield
        return
    done = threading.Event()

    def watch() -> None:
        while not done.wait(max(seconds_left(deadline), 0.05)):
            engine.connection.interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        if time.monotonic() >= deadline:
            engine.connection.interrupt()  # a signal ends the wait for a query, but not the query
        done.set()
        watcher.join()


@contextmanager
def until(deadline: float | None) -> Iterator[None]:
    """Only a signal can end a user's function, and only the main thread gets signals."""
    if deadline is None:
        yield
        return

    def expire(*_: object) -> None:
        raise _Expired

    is_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGALRM, expire) if is_main else None

    def disarm() -> None:
        if is_main:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    try:
        try:
            if is_main:
                signal.setitimer(signal.ITIMER_REAL, seconds_left(deadline), _AGAIN_SECONDS)
            yield
        finally:
            disarm()
    except (_Expired, Exception) as error:
        disarm()  # the alarm may have cut the first call short
        if isinstance(error, _Expired) or time.monotonic() >= deadline:
            raise PassingError(OUT_OF_TIME) from None
        raise
    if time.monotonic() >= deadline:
        raise PassingError(OUT_OF_TIME)
