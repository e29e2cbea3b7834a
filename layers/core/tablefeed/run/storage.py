"""Where a load finds batches and leaves files: the bucket on AWS, a folder on a laptop."""

import glob
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from tablefeed.batch import Batch, Part
from tablefeed.errors import PassingError, RunError
from tablefeed.report import Report


class Storage(Protocol):
    """Methods raise PassingError when another try may work, and RunError when it cannot."""

    def batch_at(self, location: str) -> Batch:
        """Opens an earlier batch again."""

    def download(self, parts: Sequence[Part], folder: Path) -> list[Path]:
        """Gives each part's bytes as a local file, in the same order."""

    def keep_rejects(self, report: Report, file: Path) -> str:
        """Stores a run's rejects before the commit, and returns their location."""

    def hold(self, report: Report, name: str, file: Path) -> str:
        """Stores an output file where readers will not see it, before the commit. Returns its location."""

    def publish(self, report: Report, name: str, held: str) -> str:
        """Moves a held file into place after the commit, and returns its location. Safe to repeat."""


class Folder:
    """Storage for a run from the command line. Its batches are local files."""

    def __init__(self, output: Path, state: Path) -> None:
        self._output = output
        self._state = state

    def batch_at(self, location: str) -> Batch:
        raise RunError(f"The later batch {location} must be applied again, and only the stack can open it.")

    def download(self, parts: Sequence[Part], folder: Path) -> list[Path]:
        return [Path(part.location) for part in parts]

    def keep_rejects(self, report: Report, file: Path) -> str:
        try:
            return self._copy(file, self._state / "rejects" / f"{report.run}.jsonl")
        except PassingError:  # a read-only working folder is no reason to fail a load
            return self._copy(file, Path(tempfile.mkdtemp(prefix="rejects-"), f"{report.run}.jsonl"))

    def hold(self, report: Report, name: str, file: Path) -> str:
        place = self._output / name
        return self._copy(file, place.with_name(f"{_held_prefix(report, place)}{report.run[:8]}"))

    def publish(self, report: Report, name: str, held: str) -> str:
        place = self._output / name
        with _writing(place):
            if Path(held).exists() or not place.exists():
                Path(held).replace(place)
            # Files that other runs held for this place are older or were never committed, so delete them.
            for stale in place.parent.glob(glob.escape(_held_prefix(report, place)) + "?" * 8):
                stale.unlink()
        return str(place)

    def _copy(self, file: Path, place: Path) -> str:
        with _writing(place):
            place.parent.mkdir(parents=True, exist_ok=True)
            return str(shutil.copyfile(file, place))


def _held_prefix(report: Report, place: Path) -> str:
    """A held file is hidden in the folder of its final place, so that publishing is one rename."""
    return f".{place.name}.{report.pipeline}."


@contextmanager
def _writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PassingError(f"{place} cannot be written: {error.strerror}.") from error
