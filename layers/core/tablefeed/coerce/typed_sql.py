"""Writes the query that types every cell and names each row's first problem."""

from collections.abc import Sequence
from dataclasses import dataclass

from tablefeed.cells.model import Cells, bare
from tablefeed.coerce.columns import ColumnSpec
from tablefeed.coerce.reading import Reading, X
from tablefeed.pgtype import JSON_TYPES, MOMENT_TYPES, NUMBER_TYPES, TEXT, TEXT_TYPES
from tablefeed.sql import literal, quoted

FILLER = -1

_REFUSE_PADDING = (*NUMBER_TYPES, *MOMENT_TYPES, "boolean", "uuid")


@dataclass(frozen=True)
class Plan:
    """How one column is read."""

    wanted: ColumnSpec
    reading: Reading
    is_native: bool = False  # the steps take the field's native value, not its text

    def input(self, trims: bool) -> str:
        """Without `trims`, a padded value may fail its check, which is cheaper than trimming every value."""
        field, target = self.wanted.field, self.reading.type
        if self.is_native:
            return field.native or field.text
        if target.name in JSON_TYPES and not target.array and field.json:
            return field.json
        if target.name in TEXT_TYPES and not target.array:
            return field.text
        is_strict = target.name in _REFUSE_PADDING and not self.wanted.format
        return field.untrimmed if not trims and field.untrimmed and is_strict else bare(field)


@dataclass(frozen=True)
class Problem:
    column: int
    test: str
    reason: str  # SQL
    value: str  # SQL
    postgres_refuses: bool = False  # so a stream can leave this check to COPY


class TypedSql:
    """Working columns start with #, which no cleaned name does."""

    def __init__(self, cells: Cells, plans: Sequence[Plan]) -> None:
        self._cells = cells
        self._plans = plans
        self._values = [f'"#{i}.{len(plan.reading.steps)}"' for i, plan in enumerate(plans)]
        self._named = [
            f"{value} as {quoted(p.wanted.name)}" for value, p in zip(self._values, plans, strict=True)
        ]
        self.problems = [problem for number in range(len(plans)) for problem in self._problems_of(number)]

    def streamed(self) -> str:
        """Every row, typed. The query fails at the first row that is not plainly right."""
        tests = [self._cells.filler, *(p.test for p in self.problems if not p.postgres_refuses)]
        cases = " ".join(f"when {test} then error('a row does not fit')" for test in tests if test)
        guard = f" where case {cases} else true end" if cases else ""
        return f"select {', '.join(self._named)} from {self._typed(trims=False)}{guard}"

    def staged(self) -> str:
        """Every row, with the number of its problem. Only rows with one keep their text."""
        cells = self._cells
        cases = [f"when {cells.filler or 'false'} then {FILLER}"]
        cases += [f"when {problem.test} then {number}" for number, problem in enumerate(self.problems)]
        judged = f'(select *, case {" ".join(cases)} end as "#problem" from {self._typed(trims=True)})'

        def by_problem(part: str) -> str:
            whens = (f'when "#problem" = {n} then {getattr(p, part)}' for n, p in enumerate(self.problems))
            return f'case when "#problem" is null then null::varchar {" ".join(whens)} end as "#{part}"'

        misfits = ", ".join(
            f'case when {value} is null then "#{i}.0" end'
            if plan.reading.steps and not plan.is_native
            else "null"
            for i, (plan, value) in enumerate(zip(self._plans, self._values, strict=True))
        )
        has_texts = bool(cells.places.origins) and all(
            origin.texts_at for origin in set(cells.places.origins)
        )
        pairs = (f"{literal(f.header or f.name)}, coalesce({f.text}, {f.shown})" for f in cells.fields)
        row = "null" if has_texts else f"json_object({', '.join(pairs)})"
        columns = [
            *(f"{value} as v{i}" for i, value in enumerate(self._values)),
            *([f'{cells.ordinal} as "#row"'] if cells.ordinal else []),
            '"#problem"',
            by_problem("reason"),
            by_problem("value"),
            f'case when "#problem" >= 0 then [{misfits}]::varchar[] end as "#misfits"',
            f'case when "#problem" >= 0 then {row}::varchar end as "#text"',
        ]
        return f"select {', '.join(columns)} from {judged}"

    def _typed(self, trims: bool) -> str:
        """One projection a step, so that no step's work is written, and done, twice."""
        inputs = [f'{plan.input(trims)} as "#{i}.0"' for i, plan in enumerate(self._plans)]
        query = f"(select {', '.join(['*', *inputs])} from {self._cells.relation})"
        for depth in range(max((len(plan.reading.steps) for plan in self._plans), default=0)):
            steps = [
                plan.reading.steps[depth].replace(X, f'"#{i}.{depth}"') + f' as "#{i}.{depth + 1}"'
                for i, plan in enumerate(self._plans)
                if depth < len(plan.reading.steps)
            ]
            query = f"(select *, {', '.join(steps)} from {query})"
        checks = [f'({p.wanted.check}\n) as "#{i}.ok"' for i, p in enumerate(self._plans) if p.wanted.check]
        if checks:
            in_scope = f'(select {", ".join(self._named)}, "#all" from {query} as "#all")'
            query = f'(select "#all".*, {", ".join(checks)} from {in_scope})'
        return query

    def _problems_of(self, number: int) -> list[Problem]:
        plan, value = self._plans[number], self._values[number]
        wanted, given = plan.wanted, f'"#{number}.0"'
        text = wanted.field.text if wanted.field.mixed_numbers else f"{given}::varchar"
        problems = []
        if flaw := wanted.field.flaw:
            is_nul_in_text = wanted.field.native is not None and plan.reading.type == TEXT
            problems.append(Problem(number, f"{flaw} is not null", flaw, wanted.field.shown, is_nul_in_text))
        if plan.reading.steps:
            problems.append(
                Problem(
                    number, f"{value} is null and {given} is not null", literal(plan.reading.complaint), text
                )
            )
        if wanted.required:
            problems.append(Problem(number, f"{value} is null", "'a value is required'", "null"))
        if wanted.check:
            problems.append(
                Problem(number, f'not "#{number}.ok"', literal(f"refused by the check {wanted.check}"), text)
            )
        return problems
