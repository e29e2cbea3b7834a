"""Settles every column's reading, first from a sample and then from the values that did not fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tablefeed.coerce.casts import direct_cast
from tablefeed.coerce.reading import AS_TEXT, Clues, Reading, Values
from tablefeed.coerce.settle import infer, needs_sample, reading_for
from tablefeed.pipeline.pgtype import PgType
from tablefeed.read.cells import SAMPLE_ROWS, Cells, Reader
from tablefeed.read.columns import Wanted
from tablefeed.read.rejects import shown
from tablefeed.read.typed_sql import Plan, bare

_SAMPLE_CELLS = 30_000
_FEWEST_SAMPLE_ROWS = 50


class Planner:
    def __init__(self, cells: Cells, wanted: Sequence[Wanted], reader: Reader) -> None:
        self._cells, self._wanted, self._reader = cells, wanted, reader
        self._casts = [self._direct_cast(column) for column in wanted]
        self._samples = self._take_sample()
        self._kept_as_text: dict[int, Reading] = {}
        self.plans = self._plan()

    def learn(self, misfits: Mapping[int, Values], is_last_chance: bool) -> bool:
        """Takes the values that the plans did not, from the whole file. Says whether a plan changed."""
        before = self.plans
        for number, values in misfits.items():
            if number in self._samples:
                self._samples[number] |= {
                    value.strip(" \t"): n for value, n in values.items() if value.strip(" \t")
                }
        after = self._plan()
        for number, values in misfits.items():
            reading = after[number].reading
            is_inferred = _target(self._wanted[number]) is None and not self._wanted[number].format
            if is_inferred and (is_last_chance or reading == before[number].reading):
                value, why = reading.doubt or (next(iter(values)), f"is {reading.complaint}.")
                note = f"{shown(value)} {why}" if reading.doubt or reading.complaint else None
                self._kept_as_text[number] = replace(AS_TEXT, note=note)
        self.plans = self._plan() if self._kept_as_text else after
        if is_last_chance:
            self.plans = [
                new if n in self._kept_as_text else old
                for n, (old, new) in enumerate(zip(before, self.plans, strict=True))
            ]
        return self.plans != before

    def _direct_cast(self, column: Wanted) -> Reading | None:
        target = _target(column)
        return (
            direct_cast(column.field, target)
            if target and column.field.native and not column.format
            else None
        )

    def _take_sample(self) -> dict[int, dict[str, float]]:
        cells = self._cells
        numbers = [
            n for n, column in enumerate(self._wanted) if not self._casts[n] and needs_sample(_target(column))
        ]
        if not numbers:
            return {}
        limit = max(min(2 * SAMPLE_ROWS, _SAMPLE_CELLS // len(numbers)), _FEWEST_SAMPLE_ROWS)
        texts = ", ".join(bare(self._wanted[number].field) for number in numbers)
        rows = self._reader.engine.run(
            f"select {texts} from {cells.sample or cells.relation} where not ({cells.filler or 'false'}) limit {limit}"
        )
        scale = max((cells.rows or 0) / max(len(rows), 1), 1)
        columns = zip(*rows, strict=True) if rows else [()] * len(numbers)
        return {
            number: {value: count * scale for value, count in Counter(column).items() if value is not None}
            for number, column in zip(numbers, columns, strict=True)
        }

    def _plan(self) -> list[Plan]:
        readings = [self._reading(number, None) for number in range(len(self._wanted))]
        marks = {reading.findings["decimal"] for reading in readings if "decimal" in reading.findings}
        if len(marks) == 1:  # one writer uses one decimal mark throughout
            mark = marks.pop()
            for number, reading in enumerate(readings):
                if reading.doubt or (mark == "," and "decimal" not in reading.findings):
                    readings[number] = self._reading(number, mark)
        return [
            Plan(w, r, is_native=bool(c)) for w, r, c in zip(self._wanted, readings, self._casts, strict=True)
        ]

    def _reading(self, number: int, neighbours_decimal: str | None) -> Reading:
        if settled := self._casts[number] or self._kept_as_text.get(number):
            return settled
        column, settings = self._wanted[number], self._reader.settings
        clues = Clues(
            decimal=settings.decimal,
            neighbours_decimal=neighbours_decimal,
            delimiter=self._cells.delimiter,
            day_first=settings.day_first,
            timezone=settings.timezone,
            format=column.format,
            plain_numbers=column.field.plain_numbers,
            real_dates=column.field.real_dates,
            inferred=column.inferred,
        )
        values = self._samples.get(number, {})
        target = _target(column)
        return reading_for(target, values, clues) if target else infer(values, column.field.infers, clues)


def _target(column: Wanted) -> PgType | None:
    """None for a column whose type is to be inferred."""
    if column.type or column.format:
        return column.type
    return column.field.own_type or (None if column.field.infers else AS_TEXT.type)
