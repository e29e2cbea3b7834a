"""Writes a batch's tables, each in its own mode, in an order that their foreign keys allow."""

import graphlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pkgutil import resolve_name

from tablefeed.errors import RunError
from tablefeed.pipeline.model import Destination
from tablefeed.pipeline.registry import MODES
from tablefeed.postgres import ddl, refused_row, rights, sequences
from tablefeed.postgres.catalog import Table, require
from tablefeed.postgres.copy import Copy
from tablefeed.postgres.min_rows import fewest_rows, refuse_shrinking, refuse_too_few
from tablefeed.postgres.session import Refusal, Session
from tablefeed.postgres.temp_table import TempTable
from tablefeed.postgres.write import Changes, Mode, Write
from tablefeed.report import Counts
from tablefeed.transform.conform import find_columns
from tablefeed.transform.recency import Recency


class RowUnknownError(RunError):
    """COPY broke a rule that is checked at its end, such as a foreign key. A temporary table can find the row."""


@dataclass(frozen=True)
class Written:
    table: Table
    names: list[str]
    counts: Counts
    notes: tuple[str, ...]
    is_snapshot: bool  # the batch alone decided all that the table now holds


def plan_write(
    session: Session, destination: Destination, table: Table, copy: Copy, recency: Recency
) -> Write:
    """Refuses what must fail, and writes nothing. `check` stops after this."""
    rows, is_new = copy.rows, table.oid is None
    key, scope, newest = (find_columns(rows, destination, name) for name in ("key", "scope", "newest"))
    recency = replace(recency, column=newest[0]) if newest else recency
    is_direct = not (destination.merges or destination.scope or table.has_row_security or copy.needs_casts)
    # After TRUNCATE an older snapshot sees an empty table, unless the new rows come by COPY FREEZE.
    truncates = destination.clears and is_direct and table.can_truncate and not is_new
    write = Write(session, destination, table, copy, key, scope, recency, is_new, is_direct, truncates)
    if is_new:
        rights.check_may_create(session, table.name)
    else:
        _mode(write).check_rights(write)
        if destination.min_rows and destination.min_rows.is_share:
            require(table, ["select"], "min_rows as a share")
    if not is_direct:
        rights.check_may_stage(table)
    notes: list[str] = []
    if write.names:
        sequences.check_rights(table, write.names, restarts=destination.clears and not destination.scope)
        ddl.check_unsent(table, rows, notes)
    return replace(write, notes=tuple(notes))


def write_tables(planned: Sequence[Write], may_shrink: bool) -> list[Written]:
    oids = {write.table.oid for write in planned}
    writes = [
        _prepare(replace(write, is_parent=any(child.oid in oids for child in write.table.references)))
        for write in _parents_first(planned)
    ]
    before = [_mode(write).before(write) for write in reversed(writes)][::-1]
    filled = list(map(_fill, writes))
    after = [_mode(write).after(write) for write in reversed(writes)][::-1]
    steps = zip(writes, before, filled, after, strict=True)
    return [_written(write, sum(changes, Changes()), may_shrink) for write, *changes in steps]


def _mode(write: Write) -> Mode:
    mode: Mode = resolve_name(MODES[write.destination.mode or ""].code)()
    return mode


def _parents_first(writes: Sequence[Write]) -> list[Write]:
    children = [{reference.oid for reference in write.table.references} for write in writes]
    parents = {
        at: [other for other, oids in enumerate(children) if other != at and write.table.oid in oids]
        for at, write in enumerate(writes)
    }
    try:
        return [writes[at] for at in graphlib.TopologicalSorter(parents).static_order()]
    except graphlib.CycleError:
        return list(writes)


def _prepare(write: Write) -> Write:
    """Creates or alters the table, and fills the temporary table if one is needed."""
    session, destination, table, rows = write.session, write.destination, write.table, write.rows
    fewest = fewest_rows(destination, session, table, None if write.scope else "true")
    if rows.rows is not None:
        refuse_too_few(destination, rows.name, rows.rows, fewest)
    write = replace(write, fewest_rows=fewest, held=_count_rows(session, table) if write.truncates else 0)
    if not write.names:
        return write
    notes = list(write.notes)
    if write.is_new:
        table = ddl.create(session, table, rows, write.key, write.had_input)
        notes.append(f"Created the table {table.sql}; it holds this batch's rows alone.")
    else:
        scratch = None if write.truncates else write.copy.engine.new_path()
        table = ddl.follow(session, table, rows, notes, scratch)
    write = replace(write, table=table, notes=tuple(notes))
    if write.is_direct:
        return write
    with _naming_the_row(write):
        temp = TempTable(session, table, write.copy)
    if write.scope:  # before the mode drops repeated keys, since their scopes belong to the batch too
        in_scope = temp.note_scope(write.scope)
        fewest = fewest_rows(destination, session, table, in_scope)
        write = replace(write, in_scope=in_scope, fewest_rows=fewest)
    refuse_too_few(destination, rows.name, temp.rows, write.fewest_rows)
    return _mode(write).prepare(replace(write, temp=temp))


def _count_rows(session: Session, table: Table) -> int:
    if "select" in table.rights:
        return int(session.value(f"select count(*) from {table.sql}"))
    estimate = "greatest(reltuples::bigint, pg_stat_get_live_tuples(oid))"
    return int(session.value(f"select {estimate} from pg_class where oid = {table.oid}"))


def _fill(write: Write) -> Changes:
    if not write.names:
        return Changes()
    with _naming_the_row(write):
        changes = _mode(write).write(write)
    if not write.temp:
        refuse_too_few(write.destination, write.rows.name, changes.new + changes.dropped, write.fewest_rows)
    return changes


def _written(write: Write, changes: Changes, may_shrink: bool) -> Written:
    destination, rejected, notes = write.destination, write.rows.rejected, write.notes + changes.notes
    if changes.dropped:
        notes += (f"A trigger on {write.table.name} kept {changes.dropped:,} of the rows out of it.",)
    unchanged = changes.dropped
    if write.temp:
        unchanged = write.temp.rows - write.repeated - changes.new - changes.changed
    if not may_shrink:
        stayed = changes.changed + unchanged + rejected * bool(changes.spared)
        held = write.held or changes.deleted + stayed
        refuse_shrinking(destination, write.rows.name, held, left=changes.new + stayed)
    outcomes = (changes.new, changes.changed, unchanged, write.repeated, rejected)
    counts = Counts(destination.name, sum(outcomes), *outcomes, changes.deleted)
    return Written(write.table, write.names, counts, notes, destination.is_snapshot and not changes.spared)


@contextmanager
def _naming_the_row(write: Write) -> Iterator[None]:
    """Turns Postgres's refusal into an error that names the row's file and line."""
    try:
        yield
    except Refusal as error:
        message = f"{write.table.name}: {error}"
        if not (refused_row.is_about_a_row(error, write.table.has_row_security) and write.rows.is_numbered):
            raise RunError(message) from error
        if (number := error.row or refused_row.number_in_copy(error)) is None:
            raise (RunError if write.temp else RowUnknownError)(message) from error
        row = refused_row.describe_row(write.rows, number, write.copy.engine)
        raise RunError(f"{row} cannot go into {write.table.name}. {error}") from error
