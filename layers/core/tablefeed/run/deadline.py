"""Stops a load early enough to roll back and report, before Lambda kills it with no message."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tablefeed.duck import Engine
from tablefeed.errors import PassingError

OUT_OF_TIME = "The load ran out of time and was rolled back. Give the function more time or memory."

_AGAIN_SECONDS = 0.5  # the alarm repeats, as the first may be mistaken for a bad value and cause a retry


class _Expired(BaseException):
    """Not an Exception, so that a transform's own `except` lets it through."""


def seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


@contextmanager
def interrupting(engine: Engine, deadline: float | None) -> Iterator[None]:
    """Interrupts DuckDB at the deadline. It checks for signals only between tasks, which can last hours."""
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
    """Fails the block at the deadline. Only a signal can stop user code, and only in the main thread."""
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
