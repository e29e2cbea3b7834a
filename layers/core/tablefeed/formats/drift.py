"""Compares a file's columns with those of the batches before it."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import ANY_FAMILY, Cells, Field
from tablefeed.column_memory import Presence, Remembered
from tablefeed.errors import RunError
from tablefeed.names import column_names, match_key
from tablefeed.pipeline.model import Column
from tablefeed.schema import ExistingColumn


class Drift:
    """Names are compared by `match_key`, so a change of letter case does not count as a change."""

    def __init__(
        self, declared: Mapping[str, Column], known: Sequence[ExistingColumn], context: ReadContext
    ) -> None:
        self._context = context
        self._declared = {match_key(origin): origin for n, c in declared.items() if (origin := c.from_ or n)}
        self._in_table = {match_key(column.name) for column in known}
        # A table that is older than the run log's memory of columns has none, so its inferred columns are used.
        earlier = context.remembered or {column.name: Remembered() for column in known if column.inferred}
        self._earlier = {match_key(name): (name, facts) for name, facts in earlier.items()}

    def follow(self, cells: Cells) -> None:
        """Refuses a renamed column, gives absent JSON keys their NULLs, and records which columns the file has."""
        if not cells.fields:
            return
        fields = {match_key(field.name): field for field in cells.fields}
        absent = {key: entry for key, entry in self._earlier.items() if key not in fields}
        self._refuse_renaming(cells, absent, fields)
        if cells.has_optional_keys:
            cells.fields = [*cells.fields, *self._absent_keys(cells, absent, fields)]
        for key, (name, facts) in absent.items():
            self._note(key, name, facts, "sometimes" if cells.has_optional_keys else "gone")
        for key, field in fields.items():
            facts = self._earlier.get(key, ("", Remembered()))[1]
            is_optional = field.is_sparse or (cells.has_optional_keys and facts.presence == "sometimes")
            self._note(key, field.name, facts, "sometimes" if is_optional else "always")

    def _note(self, key: str, name: str, facts: Remembered, presence: Presence) -> None:
        self._earlier[key] = name, replace(facts, presence=presence)
        self._context.learned[name] = self._earlier[key][1]
        # Typing looks up what is remembered by this file's spelling of the name.
        self._context.remembered[name] = facts

    def _is_loaded(self, key: str) -> bool:
        return key in self._declared or key in self._in_table or not (self._declared or self._in_table)

    def _refuse_renaming(
        self, cells: Cells, absent: dict[str, tuple[str, Remembered]], fields: dict[str, Field]
    ) -> None:
        expected = self._earlier.keys() | self._declared.keys() | self._in_table
        arrived = {key: field for key, field in fields.items() if key not in expected}
        # Optional JSON keys come and go, so one counts as renamed only if a new key has a similar name.
        similar = {
            key: difflib.get_close_matches(key, arrived, 1, 0.7)
            for key in absent
            if absent[key][1].presence != "gone"
        }
        lost = [
            key
            for key in similar
            if (similar[key] or absent[key][1].presence == "always") and self._is_loaded(key)
        ]
        gone = [absent[key][0] for key in lost]
        new = [
            f.name
            for key, f in arrived.items()
            if not f.is_sparse or any(key in similar[old] for old in lost)
        ]
        # A file with no rows and no known column, such as an error message, is refused later.
        is_no_table = not cells.rows and not fields.keys() & expected
        if gone and new and not is_no_table:
            raise RunError(
                f"{cells.name} no longer has {', '.join(gone[:10])}, and now has {', '.join(new[:10])}. "
                f"If a column was renamed, declare it, as in  {gone[0]}: {{from: {new[0]}}},  or rename it in the "
                f"table. If {new[0]} is a new column, declare it, or add it to the table."
            )

    def _absent_keys(
        self, cells: Cells, absent: dict[str, tuple[str, Remembered]], fields: dict[str, Field]
    ) -> list[Field]:
        """A key that a record lacks is NULL, whether or not another record of the batch has it."""
        names = {key: name for key, (name, _) in absent.items() if self._is_loaded(key)}
        undeclared = [key for key in fields if key not in self._declared]
        for key, origin in self._declared.items():
            if key in names:
                names[key] = origin
            elif (
                key not in fields
                and len(undeclared) < len(fields)
                and not difflib.get_close_matches(key, undeclared, 1, 0.8)
            ):
                names[key] = origin  # a name that looks misspelt is left out, so that the batch fails
                self._context.notes.append(f"{cells.name}: no record has {origin}, so it is NULL.")
        return [
            Field(column_names([name])[0], name, "null::varchar", infers=ANY_FAMILY, is_sparse=True)
            for name in names.values()
        ]
