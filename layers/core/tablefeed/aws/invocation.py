"""What one call of a function has: a deadline, and a temporary folder that a crash cannot leave full."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aws_lambda_powertools.utilities.typing import LambdaContext

_PREFIX = "tablefeed-process-"


def seconds_left(context: LambdaContext) -> float:
    return context.get_remaining_time_in_millis() / 1000


def deadline(context: LambdaContext, reserve: float) -> float:
    """The monotonic time to stop work, which leaves `reserve` seconds, or a fifth of the time, to finish."""
    left = seconds_left(context)
    return time.monotonic() + left - min(reserve, left / 5)


class _Scratch:
    """Points tempfile at a folder named after this process, so that a dead process's files can be told apart.

    Lambda runs one call at a time. Local callers may run several in threads, and those share the folder.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._outer = ""

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._outer = tempfile.gettempdir()
                _clear_leftovers(Path(self._outer))
                tempfile.tempdir = tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    shutil.rmtree(tempfile.gettempdir(), ignore_errors=True)
                    tempfile.tempdir = self._outer


scratch_space = _Scratch()


def _clear_leftovers(folder: Path) -> None:
    for leftover in folder.glob(f"{_PREFIX}*"):
        owner = leftover.name.removeprefix(_PREFIX).partition("-")[0]
        # Lambda may give a restarted process its old id.
        if owner.isdigit() and (int(owner) == os.getpid() or _has_ended(int(owner))):
            shutil.rmtree(leftover, ignore_errors=True)


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)  # signal 0 only asks
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
