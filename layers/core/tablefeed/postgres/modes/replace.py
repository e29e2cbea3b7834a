"""Empties the table, or the batch's scopes in it, and then adds the batch's rows."""

from tablefeed.postgres import sequences
from tablefeed.postgres.catalog import require
from tablefeed.postgres.deletes import check_may_delete, delete
from tablefeed.postgres.modes.append import Append
from tablefeed.postgres.write import Changes, Write


class Replace(Append):
    def check_rights(self, write: Write) -> None:
        if not write.truncates:
            require(write.table, ["select", "delete"], "replace")
            check_may_delete(write.session, write.table, rewritten=write.names)

    def before(self, write: Write) -> Changes:
        session, table = write.session, write.table
        if not write.has_rows_to_delete:
            return Changes()
        if write.truncates:
            session.run(f"truncate {table.sql}")
            deleted = write.held if "select" in table.rights else 0  # without select, it is only an estimate
        else:
            way_out = "Use mode upsert or sync, which keep rows in place."
            deleted = delete(session, table, write.in_scope, way_out, rewritten=write.names)
        if not write.destination.scope:
            sequences.restart(session, table)
        return Changes(deleted=deleted)
