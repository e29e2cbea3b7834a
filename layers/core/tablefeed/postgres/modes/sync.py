"""Upserts the batch's rows, and deletes those whose key the batch lacks."""

from dataclasses import replace

from tablefeed.postgres.catalog import require
from tablefeed.postgres.copy import Copy
from tablefeed.postgres.deletes import check_may_delete, delete
from tablefeed.postgres.merge import same_key
from tablefeed.postgres.modes.upsert import Upsert
from tablefeed.postgres.temp_table import TempTable
from tablefeed.postgres.write import Changes, Write
from tablefeed.sql import quoted


class Sync(Upsert):
    keeps_newer_rows = False  # the table must equal the batch, even where the batch is older

    def check_rights(self, write: Write) -> None:
        require(write.table, ["select", "update", "delete"], "sync")
        check_may_delete(write.session, write.table)

    def before(self, write: Write) -> Changes:
        """Deleting first frees unique values. A parent must wait until its children no longer point at it."""
        return Changes() if write.is_parent else _delete_absent(write)

    def after(self, write: Write) -> Changes:
        return _delete_absent(write) if write.is_parent else Changes()


def _delete_absent(write: Write) -> Changes:
    if not write.has_rows_to_delete:
        return Changes()
    present = [write.temp] if write.temp else []
    if spared := bool(write.rows.rejected or write.lost_rows):
        if (rejected := _rejected_keys(write)) is None:
            note = f"Nothing was deleted from {write.table.name}: a rejected row's key is unknown."
            return Changes(spared=True, notes=(note,))
        present.append(rejected)
    absent = (f"not exists (select from {rows.sql} as s where {same_key(write.key)})" for rows in present)
    condition, way_out = " and ".join([write.in_scope, *absent]), "Delete those first, or use mode upsert."
    return Changes(deleted=delete(write.session, write.table, condition, way_out), spared=spared)


def _rejected_keys(write: Write) -> TempTable | None:
    relation, engine = write.rows.rejected_relation, write.copy.engine
    unknown = " or ".join(f"{quoted(name)} is null" for name in write.key)
    if not (relation and unknown) or engine.value(f"select count(*) from {relation} where {unknown}"):
        return None
    columns = [column for column in write.rows.columns if column.name in write.key]
    keys = replace(write.rows, columns=columns, relation=relation, rows=None)
    return TempTable(write.session, write.table, Copy(keys, engine, None), purpose="rejects")
