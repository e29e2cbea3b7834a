"""Adds the batch's rows to the table."""

from tablefeed.postgres.write import Changes, Mode, Write


class Append(Mode):
    def write(self, write: Write) -> Changes:
        if write.temp:
            sent, kept = write.temp.rows, write.temp.insert()
        else:
            freeze = write.truncates or write.is_new
            sent, kept = write.copy.into(write.session, write.table.sql, write.table.name, freeze)
        return Changes(new=kept, dropped=sent - kept)
