"""Adds the batch's rows to the table."""

from tablefeed.postgres.write import Changes, Mode, Write


class Append(Mode):
    def write(self, write: Write) -> Changes:
        if write.temp:
            return Changes(new=write.temp.insert())
        table, freeze = write.table, write.truncates or write.is_new
        sent, kept = write.copy.into(write.session, table.sql, table.name, freeze)
        return Changes(new=kept, dropped=sent - kept)
