"""Maps a row to the file and line that it came from."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, repeat
from pathlib import Path


@dataclass(frozen=True)
class Origin:
    name: str | None
    texts_at: Callable[[Sequence[int]], Iterator[str]] | None = None  # the text of the rows at these lines
    check_gaps: Callable[[Sequence[int]], None] | None = None  # checks the rows below these blank lines


class Places:
    """Maps a row's ordinal to its file and line. Only the rows where lines jump are stored."""

    def __init__(self) -> None:
        self.ordinals = array("q")
        self.lines = array("q")  # 0 where the line is unknown
        self.origins: list[Origin] = []

    def mark(self, ordinal: int, origin: Origin, line: int) -> None:
        if not self.origins or self.origins[-1] is not origin or self._line(-1, ordinal) != line:
            self.ordinals.append(ordinal)
            self.lines.append(line)
            self.origins.append(origin)

    def find(self, ordinal: int) -> tuple[Origin, int]:
        at = bisect_right(self.ordinals, ordinal) - 1
        return (self.origins[at], self._line(at, ordinal)) if at >= 0 else (Origin(None), 0)

    def describe(self, ordinals: Sequence[int]) -> Iterator[tuple[str | None, int | None, str | None]]:
        """The file, line and original text of rows, given in order."""
        for origin, found in groupby(map(self.find, ordinals), key=lambda place: place[0]):
            lines = [line for _, line in found]
            texts = origin.texts_at(lines) if origin.texts_at else repeat(None)
            for line, text in zip(lines, texts, strict=False):
                yield origin.name, line or None, text

    def _line(self, at: int, ordinal: int) -> int:
        return self.lines[at] and self.lines[at] + ordinal - self.ordinals[at]


def texts_at(path: Path, is_whole: Callable[[str], bool], lines: Sequence[int]) -> Iterator[str]:
    """The rows that start on these lines, as the file has them."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        done = 0
        for line in lines:
            parts = [next(islice(file, line - done - 1, None), "")]
            # `is_whole` is slow, so past 100 lines, try it only after a line with an odd number of quotes.
            while (len(parts) > 100 and not parts[-1].count('"') % 2) or not is_whole("".join(parts)):
                if not (next_line := next(file, "")):
                    break
                parts.append(next_line)
            text, done = "".join(parts), line + len(parts) - 1
            yield text.rstrip("\r\n")
