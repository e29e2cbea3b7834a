"""Finds the row where a table starts, and whether that row is a header.

A row is skipped only if it is above the header and lacks the table's shape. If two choices of header would
load different rows, the file is refused, and the error names the setting that decides.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from tablefeed.coerce.kinds import kind_of
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.names import match_key
from tablefeed.table_detection.row_shape import (
    Row,
    cell_at,
    could_be_a_name,
    heads_values,
    is_labels,
    is_like,
    is_prose,
    set_apart,
    table_rows,
    typed_columns,
    usual_width,
    values_over_values,
    words_over_values,
)

TITLE_ROWS = 150
_LONGEST_SUMMARY = 15


def row_with_names(rows: list[Row], expected: Sequence[str]) -> int | None:
    """The index of the row that holds the column names which the pipeline or the table expects, if any."""
    keys = set(map(match_key, expected))
    best, most, width = None, 0, usual_width(rows) if keys else 0
    for index, row in enumerate(rows[:TITLE_ROWS] if keys else []):
        found = len(keys & {match_key(cell) for cell in row.cells if len(cell) < 200})
        enough = found == len(keys) or found > 1 or (found and row.filled == 1 == width)
        if enough and found > most and not (index and is_like(row, rows[index + 1 :])):
            best, most = index, found
            if found * 2 > len(keys) and row.filled * 2 > width:
                break
    return best


def refuse_data_above(rows: list[Row], header: int, file: str) -> None:
    """Raises if a row above the header looks like data. Known names find the header, but prove no more."""
    names, body, is_apart = rows[header], rows[header + 1 :], set_apart(rows)[header]
    for row in rows[:header]:
        if len(row.cells) == len(names.cells) and not _is_title(row, body) and row.cells != names.cells:
            fills_a_row = row.filled >= names.filled and not is_apart and not typed_columns(body)
            if fills_a_row or is_like(row, body):
                raise RunError(
                    f"{file}, line {row.line}: {shown(row.text)} looks like data, and the header is below it. "
                    f"If it is not data, set read.skip (or --skip) to {names.line - 1}."
                )


def is_header(row: Row, body: list[Row], file: str) -> bool:
    """The first row is the header unless it holds values like those below it."""
    if not body:
        return 2 * len(typed_columns([row])) < row.filled or is_labels(row)
    words, values = words_over_values(row, body), values_over_values(row, body)
    if bool(words) != bool(values):
        return bool(words)
    typed = set(typed_columns(body)) - (set() if row.cells[0] else {0})  # pandas leaves its index unnamed
    could_be_names = is_labels(row) or all(map(could_be_a_name, row.cells))
    if not words and could_be_names and not _has_only_missing_values(row, typed):
        return True
    raise RunError(
        f"{file}, line {row.line}: {shown(row.text)} could be the header or a row of data. Set read.header to "
        "true or false (--header or --no-header). If it is a title, set read.skip."
    )


def _has_only_missing_values(row: Row, typed: set[int]) -> bool:
    """Whether the row has only blanks or placeholders such as NA in the `typed` columns."""
    cells = [cell_at(row, position) for position in typed]
    return bool(cells) and all(cell in ("", "NA") or kind_of(cell) == "missing" for cell in cells)


def is_second_tier(upper: Row, lower: Row, body: list[Row]) -> bool:
    """Whether two rows form one header, with Count and Rate repeated under Male and Female, for example."""
    if len(upper.cells) != len(lower.cells) or not is_labels(upper):
        return False
    groups: dict[str, list[str]] = {}
    for group, name in zip(fill_right(upper.cells), lower.cells, strict=True):
        groups.setdefault(group, []).append(name)
    spans = [tuple(names) for names in groups.values() if 1 < len(set(names) - {""}) == len(names)]
    return len(set(spans)) < len(spans) and heads_values(lower, body)


def fill_right(groups: list[str]) -> list[str]:
    """Gives each blank cell the name to its left."""
    names: Iterable[str] = accumulate(groups, lambda left, own: own or left)
    return list(names)


def first_table_row(rows: list[Row], file: str, may_be_header: bool) -> int:
    table, apart = table_rows(rows), set_apart(rows)
    uses = Counter(position for row in table for position, cell in enumerate(row.cells) if cell)
    used = [position for position, count in uses.items() if count * 3 >= max(uses.values())]
    first, doubt = 0, None
    for at, row in enumerate(rows[:TITLE_ROWS]):
        is_index_header = row.filled == len(used) - 1 and not row.cells[0]
        is_wide = len(row.cells) > max(used) and (row.filled * 2 > len(used) or is_index_header)
        is_amid_others = at > first + 2 and not apart[at] and rows[at - 1].filled >= row.filled > 1
        if not at or not is_wide or (is_amid_others and not rows[at - 1].text.startswith("#")):
            continue
        above, body = rows[first:at], rows[at + 1 :]
        if rivals := _rival_rows(above, row, body, used):
            if len(rivals) > max(_LONGEST_SUMMARY, len(body)) or is_second_tier(above[-1], row, body):
                break
            verdict = (
                may_be_header and bool(body) and is_labels(row) and _are_summary(rivals, row, body, apart[at])
            )
        elif not may_be_header or is_like(row, body):  # with no header, only a gap can end the titles
            titles = [*(other.filled == 1 or _is_title(other, body) for other in above), False].index(False)
            return max(index for index in range(first, first + titles + 1) if apart[index] or index == first)
        else:
            verdict = _ends_titles(above[-1], row, body, apart[at])
        if verdict:
            first, doubt = at, None
        elif verdict is None:
            doubt = doubt or ((rivals or above[-1:])[0], row)
    if doubt:
        raise RunError(
            f"{file}: the header could be line {doubt[0].line} or line {doubt[1].line}, {shown(doubt[1].text)}. "
            "Set read.skip (or --skip) to the number of lines above the header. "
            "If another character separates the fields, set read.delimiter."
        )
    return first


def _rival_rows(above: list[Row], row: Row, body: list[Row], used: list[int]) -> list[Row]:
    """The rows above `row` that could be part of the table, which would mean that `row` is not its header."""
    if len(used) == 1:
        return above
    return [
        other
        for other, below in zip(above, [*above[1:], row], strict=True)
        if len(other.cells) > max(used)
        and not _is_title(other, body)
        and not (
            other.text.startswith("#") and below.text.startswith("#") and not kind_of(other.cells[0][1:])
        )
    ]


def _is_title(row: Row, body: list[Row]) -> bool:
    """A title is one cell, a label and its value such as `Account:,4711`, or a comment with commas in it."""
    is_labelled = row.filled == 2 and row.cells[0].endswith(":") and not "".join(row.cells[1:]).endswith(":")
    is_comment = row.text.startswith("# ") and is_prose(row, body)
    return row.filled == 1 < len(row.cells) or is_labelled or is_comment


def _ends_titles(title: Row, row: Row, body: list[Row], is_apart: bool) -> bool | None:
    """Whether `row` is the header below `title`. None if `title` could be a header with too few names."""
    is_comment = title.text.startswith(("#", "```"))
    if is_apart or is_comment or not is_labels(title) or title.cells[0].endswith(":"):
        return True
    is_phrase = title.filled == 1 and " " in "".join(title.cells)
    if len(title.cells) < len(row.cells):
        is_one_column = len(title.cells) == 1 and is_prose(row, [])  # such as "King, Ada" under "Full name"
        return bool(words_over_values(row, body)) or (is_phrase and not is_one_column) or None
    if not title.cells[0] and row.filled == 2:
        return False
    return is_phrase or row.filled > 2 or None


def _are_summary(rivals: list[Row], row: Row, body: list[Row], is_apart: bool) -> bool | None:
    """Whether `rivals` are a block of export details above the header, `row`. None if that is unclear."""
    if any(len(other.cells) == len(body[0].cells) and is_like(other, body) for other in rivals):
        return False
    typed = typed_columns(body)
    words = words_over_values(row, body) - {cell for other in rivals[1:] for cell in other.cells}
    if row.cells == rivals[0].cells or len(row.cells) not in (usual_width(body), usual_width(body) - 1):
        return False
    is_narrower = all(other.filled < row.filled for other in rivals)
    is_unlike = any(
        is_prose(other, body)
        or any(kind_of(cell) not in (None, "missing", typed.get(at)) for at, cell in enumerate(other.cells))
        for other in rivals
    )
    lacks_shape = (
        all(2 * other.filled <= row.filled or other.filled > len(row.cells) for other in rivals)
        or (is_unlike and bool(words or is_narrower))
        or (bool(words) and len(row.cells) == 1 == len(rivals) and " " in rivals[0].text)
    )
    if lacks_shape and (is_apart or len(words) > 1 or not is_labels(rivals[0])):
        return True
    could_be_header = heads_values(row, body) and bool(words) and row.filled >= rivals[0].filled
    stands_out = is_apart or (len(words) > 1 and (is_narrower or lacks_shape))
    return None if could_be_header and stands_out else False
