"""Types a set of cells, in one of two ways.

`stream` takes the types from a sample and checks each row as it passes, so the first odd row is an error.
`stage` looks at every row first, learns from the values that did not fit, and sets the rejects aside.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_duckdb import native_field
from tablefeed.cells.model import Cells
from tablefeed.cells.places import Places
from tablefeed.coerce.columns import ColumnSpec
from tablefeed.coerce.planner import Planner
from tablefeed.coerce.typed_sql import FILLER, Plan, TypedSql
from tablefeed.duck import Engine
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.pgtype import PgType
from tablefeed.rejects import DETAILED_WHEN_FAILING
from tablefeed.report import Reject
from tablefeed.sql import quoted

MAX_ROUNDS = 5
ROW = '"#row"'

_REJECTS_AT_ONCE = 100_000
# A few values of each shape and beginning: enough to meet every spelling, and any day past the twelfth.
_MISFITS = """
    select number, value, count from (
        select *, row_number() over (partition by number, shape order by start) as rank from (
            select number, regexp_replace(left(value, 80), '[0-9]', '9', 'g') || regexp_matches(value, '^.?0') as shape,
                left(value, 5) as start, max(value) as value, count(*) as count
            from (select unnest("#misfits") as value, generate_subscripts("#misfits", 1) - 1 as number from {table})
            where value is not null group by 1, 2, 3
        ) qualify rank <= 400
    ) qualify row_number() over (partition by number order by rank, count desc, shape) <= 2000 order by number, value
"""


@dataclass(frozen=True)
class TypedColumn:
    name: str
    type: PgType
    declared: bool = False
    required: bool = False
    header: str = ""
    findings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Typed:
    name: str
    columns: list[TypedColumn]
    relation: str  # SQL with these columns
    rows: int | None  # accepted; None for a streamed query
    rejected: int = 0
    places: Places = field(default_factory=Places)
    rejected_relation: str | None = None  # SQL: the rejects' valid cells; None if it would lack a reject
    is_numbered: bool = True  # the relation has ROW too, and can be read again to find a row's line
    notes: list[str] = field(default_factory=list)

    @property
    def query(self) -> str:
        return f"select {', '.join(quoted(column.name) for column in self.columns)} from {self.relation}"

    def as_cells(self, engine: Engine) -> Cells:
        """For typing again, as a destination wants them."""
        types = map(str, engine.connection.sql(self.query).types) if self.columns else []
        fields = [
            replace(
                native_field(c.name, c.name, f'"#c{i}"', duck_type), own_type=c.type, checked=True, flaw=None
            )
            for i, (c, duck_type) in enumerate(zip(self.columns, types, strict=True))
        ]
        renamed = [f'{quoted(c.name)} as "#c{i}"' for i, c in enumerate(self.columns)]
        relation = f"(select {', '.join(renamed + [ROW] * self.is_numbered)} from {self.relation})"
        ordinal = ROW if self.is_numbered else None
        return Cells(self.name, fields, relation, self.rows, places=self.places, ordinal=ordinal)


Typing = Callable[[Cells, Sequence[ColumnSpec], ReadContext], Typed]  # `stream` or `stage`


def stream(cells: Cells, wanted: Sequence[ColumnSpec], context: ReadContext) -> Typed:
    plans = Planner(cells, wanted, context).plans
    if not plans or any(plan.reading.doubt for plan in plans):
        raise RunError(f"A sample of {cells.name} does not show how to read it.")
    return replace(_typed(cells, plans, f"({TypedSql(cells, plans).streamed()})", context), is_numbered=False)


def stage(cells: Cells, wanted: Sequence[ColumnSpec], context: ReadContext) -> Typed:
    engine, table = context.engine, context.engine.new_name()
    engine.make_room(len(wanted))
    planner = Planner(cells, wanted, context)
    for round_number in range(MAX_ROUNDS + 1):
        sql = TypedSql(cells, plans := planner.plans)
        rows = engine.value(f"create or replace table {table} as {sql.staged()}")
        cells.require_rows(rows)
        counts = engine.run(
            f'select "#problem", "#reason", count(*) from {table} where "#problem" is not null group by all'
        )
        misfits: dict[int, dict[str, int]] = {}
        if any(problem != FILLER for problem, _, _ in counts):
            for number, value, count in engine.run(_MISFITS.format(table=table)):
                misfits.setdefault(number, {})[value] = count
        if not misfits or not planner.learn(misfits, is_last_chance=round_number >= MAX_ROUNDS - 1):
            break
    staged = _StagedRows(table, cells, plans, sql, context)
    staged.refuse_doubts(misfits)
    fillers = sum(count for problem, _, count in counts if problem == FILLER)
    rejected = sum(count for _, _, count in counts) - fillers
    if fillers:
        staged.note_fillers(fillers)
    if rejected:
        staged.report_rejects([entry for entry in counts if entry[0] != FILLER], rows)
    typed = _typed(cells, plans, staged.relation('"#problem" is null' if counts else "true"), context)
    return replace(
        typed,
        rows=rows - fillers - rejected,
        rejected=rejected + cells.faulty_rows,
        rejected_relation=None if cells.faulty_rows else staged.relation('"#problem" >= 0'),
    )


def _typed(cells: Cells, plans: Sequence[Plan], relation: str, context: ReadContext) -> Typed:
    columns, notes = [], []
    for plan in plans:
        wanted, reading = plan.wanted, plan.reading
        findings = dict(reading.findings)
        context.learn(wanted.field.name, reading.learned)
        columns.append(
            TypedColumn(
                wanted.name, reading.type, wanted.declared, wanted.required, wanted.field.header, findings
            )
        )
        if reading.note:
            notes.append(f"{cells.name}, column {wanted.name} stays text: {reading.note}")
    return Typed(cells.name, columns, relation, cells.rows, cells.faulty_rows, cells.places, notes=notes)


@dataclass
class _StagedRows:
    table: str
    cells: Cells
    plans: Sequence[Plan]
    sql: TypedSql
    context: ReadContext

    @property
    def _ordinal(self) -> str:
        return ROW if self.cells.ordinal else "rowid"

    def relation(self, condition: str) -> str:
        columns = [f"t.v{i} as {quoted(plan.wanted.name)}" for i, plan in enumerate(self.plans)]
        columns.append(f"t.{self._ordinal} as {ROW}")
        return f"(select {', '.join(columns)} from {self.table} as t where {condition})"

    def refuse_doubts(self, misfits: dict[int, dict[str, int]]) -> None:
        for number, plan in enumerate(self.plans):
            if (doubt := plan.reading.doubt) and number in misfits:
                value = f'"#misfits"[{number + 1}]'
                ordinal, found = self.context.engine.run(
                    f"select {self._ordinal}, {value} from {self.table} where {value} is not null "
                    f"order by {value} <> $1, not contains({value}, $1), 1 limit 1",
                    doubt.value,
                )[0]
                origin, line = self.cells.places.find(ordinal)
                place = (origin.name or self.cells.name) + (f", line {line}" if line else "")
                raise RunError(f"{place}, column {plan.wanted.name}: {shown(found)} {doubt.why}")

    def note_fillers(self, count: int) -> None:
        query = f'select {self._ordinal} from {self.table} where "#problem" = {FILLER} limit 1000'
        found = [self.cells.places.find(ordinal) for (ordinal,) in self.context.engine.run(query)]
        for origin in dict.fromkeys(origin for origin, _ in found):
            lines = [line for place, line in found if place is origin]
            total = count if len(lines) == len(found) else None
            if origin.check_gaps:
                origin.check_gaps(lines)
            self.context.note_skipped(
                origin.name or self.cells.name, "empty rows or repeated headers", lines, total
            )

    def report_rejects(self, counts: list[tuple[int, str, int]], rows: int) -> None:
        rejects, problems = self.context.rejects, self.sql.problems
        unlisted = {(problem, reason): count for problem, reason, count in counts}
        will_fail = sum(unlisted.values()) > rejects.allowed.of(rows + self.context.other_rows)
        result = self.context.engine.connection.execute(
            f'select {self._ordinal}, "#problem", "#reason", "#value", "#text" from {self.table} '
            f'where "#problem" >= 0' + (f" limit {DETAILED_WHEN_FAILING}" if will_fail else "")
        )
        while chunk := result.fetchmany(_REJECTS_AT_ONCE):
            places = self.cells.places.describe([row[0] for row in chunk])
            for (ordinal, problem, reason, value, text), (file, line, original) in zip(
                chunk, places, strict=True
            ):
                column = self.plans[problems[problem].column].wanted.name
                reject = Reject(
                    self.context.source, file, line, column, value, reason, original or text or ""
                )
                rejects.add(reject, (id(self.cells.places), ordinal) if self.cells.ordinal else None)
                unlisted[problem, reason] -= 1
        for (problem, reason), count in unlisted.items():
            if count:
                rejects.add_unlisted(self.plans[problems[problem].column].wanted.name, reason, count)
