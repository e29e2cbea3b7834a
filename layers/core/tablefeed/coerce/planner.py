"""Plans how to read each column: first from a sample, then again with the values that did not fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import SAMPLE_ROWS, Cells, bare
from tablefeed.coerce.casts import direct_cast
from tablefeed.coerce.columns import ColumnSpec
from tablefeed.coerce.reading import AS_TEXT, Clues, FullScan, Reading, Values, X
from tablefeed.coerce.settle import as_text, infer, needs_sample, reading_for
from tablefeed.coerce.typed_sql import Plan
from tablefeed.column_memory import Remembered
from tablefeed.messages import shown
from tablefeed.names import match_key
from tablefeed.pgtype import NUMBER_TYPES, PgType

_SAMPLE_CELLS = 30_000
_FEWEST_SAMPLE_ROWS = 50


class Planner:
    def __init__(self, cells: Cells, wanted: Sequence[ColumnSpec], context: ReadContext) -> None:
        self._cells, self._wanted, self._context = cells, wanted, context
        self._keys = set(map(match_key, context.keys))
        self._ask = cache(self._ask_every_row)
        self._casts = list(map(_direct_cast, wanted))
        self._samples = self._take_sample()
        self._kept_as_text: dict[int, Reading] = {}
        self.plans = self._plan()

    def learn(self, misfits: Mapping[int, Values], is_last_chance: bool) -> bool:
        """Plans again with `misfits`, the values that failed to convert. Returns whether a plan changed."""
        before = self.plans
        for number, values in misfits.items():
            if number in self._samples:
                self._samples[number] |= {
                    text: n for value, n in values.items() if (text := value.strip(" \t"))
                }
        after = self._plan()
        for number, values in misfits.items():
            reading, doubt = after[number].reading, after[number].reading.doubt
            is_inferred = _target(self._wanted[number]) is None and not self._wanted[number].format
            is_stuck = is_last_chance or reading == before[number].reading
            if is_inferred and is_stuck and not (doubt and doubt.contradicts):
                misfit = f"{shown(next(iter(values)))} is {reading.complaint}." if reading.complaint else None
                self._kept_as_text[number] = as_text(f"{shown(doubt.value)} {doubt.why}" if doubt else misfit)
        self.plans = self._plan() if self._kept_as_text else after
        if is_last_chance:
            self.plans = [
                new if n in self._kept_as_text else old
                for n, (old, new) in enumerate(zip(before, self.plans, strict=True))
            ]
        return self.plans != before

    def _take_sample(self) -> dict[int, dict[str, int]]:
        cells = self._cells
        numbers = [
            n for n, column in enumerate(self._wanted) if not self._casts[n] and needs_sample(_target(column))
        ]
        if not numbers:
            return {}
        limit = max(min(2 * SAMPLE_ROWS, _SAMPLE_CELLS // len(numbers)), _FEWEST_SAMPLE_ROWS)
        texts = ", ".join(bare(self._wanted[number].field) for number in numbers)
        rows = self._context.engine.run(
            f"select {texts} from {cells.sample or cells.relation} where not ({cells.filler or 'false'}) limit {limit}"
        )
        columns = zip(*rows, strict=True) if rows else [()] * len(numbers)
        return {
            number: {value: count for value, count in Counter(column).items() if value is not None}
            for number, column in zip(numbers, columns, strict=True)
        }

    def _ask_every_row(self, value: str, aggregates: tuple[str, ...]) -> Sequence[Any]:
        cells = self._cells
        values = f"select {value} as v from {cells.relation} where not ({cells.filler or 'false'})"
        return self._context.engine.run(f"select {', '.join(aggregates).replace(X, 'v')} from ({values})")[0]

    def _plan(self) -> list[Plan]:
        numbers = range(len(self._wanted))
        readings = [self._reading(number) for number in numbers]
        if any(reading.doubt and reading.type.name in NUMBER_TYPES for reading in readings):
            readings = [self._reading(number, wants_proof=True) for number in numbers]
        shown_marks = [reading.findings for reading in readings if "decimal" in reading.findings]
        if len({findings["decimal"] for findings in shown_marks}) == 1:
            neighbours = max(shown_marks, key=len)
            for number, reading in enumerate(readings):
                if reading.doubt or (neighbours["decimal"] == "," and "decimal" not in reading.findings):
                    readings[number] = self._reading(number, neighbours)
        return [
            Plan(w, r, is_native=bool(c)) for w, r, c in zip(self._wanted, readings, self._casts, strict=True)
        ]

    def _reading(
        self, number: int, neighbours: Mapping[str, str] | None = None, wants_proof: bool = False
    ) -> Reading:
        if settled := self._casts[number] or self._kept_as_text.get(number):
            return settled
        column, settings = self._wanted[number], self._context.settings
        clues = Clues(
            FullScan(self._ask, bare(column.field)),
            self._context.remembered.get(column.field.name, Remembered()),
            decimal=settings.decimal,
            neighbours=neighbours or {},
            wants_proof=wants_proof,
            delimiter=self._cells.delimiter or self._context.delimiter,
            day_first=settings.day_first,
            timezone=settings.timezone,
            format=column.format,
            plain_numbers=column.field.plain_numbers,
            real_dates=column.field.real_dates,
            inferred=column.inferred,
            is_parsed_json=bool(column.field.json),
            is_key=bool(self._keys) and match_key(column.name) in self._keys,
        )
        values = self._samples.get(number, {})
        target = _target(column)
        return reading_for(target, values, clues) if target else infer(values, column.field.infers, clues)


def _direct_cast(column: ColumnSpec) -> Reading | None:
    target = _target(column)
    return direct_cast(column.field, target) if target and column.field.native and not column.format else None


def _target(column: ColumnSpec) -> PgType | None:
    """None for a column whose type is to be inferred."""
    if column.type or column.format:
        return column.type
    return column.field.own_type or (None if column.field.infers else AS_TEXT.type)
