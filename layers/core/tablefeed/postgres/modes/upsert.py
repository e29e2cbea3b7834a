"""Inserts the rows whose key is new, and updates those that have changed."""

from dataclasses import replace

from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.postgres.catalog import require
from tablefeed.postgres.merge import disputed_key, drop_outdated, drop_repeats, has_repeats, merge
from tablefeed.postgres.min_rows import refuse_too_few
from tablefeed.postgres.versions import Ranking
from tablefeed.postgres.write import Changes, Mode, Write


class Upsert(Mode):
    keeps_newer_rows = True  # whether a row in the table wins over an older version in the batch

    def check_rights(self, write: Write) -> None:
        require(write.table, ["select", "update"], "upsert")

    def prepare(self, write: Write) -> Write:
        """Leaves the newest row of each key."""
        session, table, temp, recency = write.session, write.table, write.temp, write.recency
        assert temp
        ranking = Ranking(table.columns[recency.column], recency.as_text) if recency.column else None
        if ranking:
            ranking.refuse_unordered(session, temp, table.name)
        repeated = outdated = 0
        if has_repeats(session, table, temp, write.key):
            if recency.lost_field and (key := disputed_key(session, temp, write.key)) is not None:
                raise RunError(
                    f"The key {shown(key)} of {table.name} comes with different values, and without "
                    f"{recency.lost_field} nothing says which are the newest. Keep that field as a column, "
                    "or name another with  newest."
                )
            repeated = drop_repeats(session, temp, write.key, ranking)
        refuse_too_few(write.destination, write.rows.name, temp.rows - repeated, write.fewest_rows)
        if ranking and self.keeps_newer_rows and not write.is_new:
            outdated = drop_outdated(session, table, temp, write.key, ranking)
        note = f"{table.name} has a greater {recency.column} for {outdated:,} of the rows, and keeps its own."
        return replace(write, repeated=repeated + outdated, notes=write.notes + (note,) * bool(outdated))

    def write(self, write: Write) -> Changes:
        assert write.temp
        return merge(write, write.temp)
