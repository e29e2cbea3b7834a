"""Keeps the memory of a pipeline's columns in the run log."""

import json
from collections.abc import Mapping

from tablefeed.column_memory import ColumnMemory, Remembered
from tablefeed.postgres.session import Session


def recall(session: Session, pipeline: str) -> ColumnMemory:
    rows = session.run(
        "select source, name, decimal_mark, day_first, currency, is_text, presence from tablefeed.columns "
        "where pipeline = :pipeline order by source, name",
        pipeline=pipeline,
    )
    return {(source, name): Remembered(*facts) for source, name, *facts in rows}


def forget(session: Session, pipeline: str) -> None:
    session.run("delete from tablefeed.columns where pipeline = :pipeline", pipeline=pipeline)


def remember(
    session: Session, pipeline: str, before: ColumnMemory, learned: Mapping[str, Mapping[str, Remembered]]
) -> None:
    changed = [
        {"pipeline": pipeline, "source": source, "name": name, **vars(facts)}
        for source, columns in learned.items()
        for name, facts in columns.items()
        if before.get((source, name)) != facts
    ]
    if changed:
        session.run(
            "insert into tablefeed.columns select * from json_populate_recordset(null::tablefeed.columns, :rows) "
            "on conflict (pipeline, source, name) do update "
            "set (decimal_mark, day_first, currency, is_text, presence) = "
            "(excluded.decimal_mark, excluded.day_first, excluded.currency, excluded.is_text, excluded.presence)",
            rows=json.dumps(changed),
        )
