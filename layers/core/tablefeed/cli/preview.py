"""tablefeed preview"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tablefeed.batch import Batch
from tablefeed.cli import options
from tablefeed.cli.by_hand import fetched, new_batch
from tablefeed.cli.output import REJECTS_PRINTED, rejects_table, say, show, show_json, table
from tablefeed.coerce.typed import Typed, stage
from tablefeed.duck import Engine, open_engine
from tablefeed.errors import RunError
from tablefeed.findings import Findings
from tablefeed.pipeline.file import SUFFIXES, build_pipeline, read_pipeline
from tablefeed.pipeline.model import Pipeline
from tablefeed.pipeline.registry import DEFAULT_MODE
from tablefeed.pipeline.settings import Amount
from tablefeed.transform.flow import Flow, Inputs, Transformed
from tablefeed.transform.wiring import Wiring

EXAMPLE = "tablefeed preview export.csv --encoding cp1252"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE_OR_PIPELINE")
    parser.add_argument("--rows", type=int, default=10, metavar="N", help="how many to show; 10 by default")
    options.add_inputs(parser)
    options.add_reading(parser)


def main(arguments: argparse.Namespace) -> int:
    if Path(arguments.file).suffix.lower() in SUFFIXES:
        pipeline, inputs = read_pipeline(Path(arguments.file)), arguments.input
    else:
        pipeline, inputs = sample_pipeline(options.source_settings(arguments)), [("file", arguments.file)]
    with (
        redirect_stdout(sys.stderr),
        fetched(pipeline, new_batch(pipeline, inputs, arguments.var)) as batch,
        previewed(pipeline, batch) as (flow, _, outputs),
    ):
        tables = [_describe(name, rows, flow.engine, arguments.rows) for name, rows in outputs.items()]
    findings = flow.findings
    for note in (notes := [*batch.notes, *findings.notes]):
        say(f"note: {note}")
    if arguments.json:
        counts = {"rows_read": findings.rows_read, "rows_rejected": findings.rejects.count}
        rejects = list(map(asdict, findings.rejects.first))
        show_json(
            {"status": "read", **counts, "error": None, "rejects": rejects, "notes": notes, "tables": tables}
        )
        return 0
    for found in tables:
        show(
            f"{found['name']}: {found['row_count']:,} rows"
            if len(tables) > 1
            else f"{found['row_count']:,} rows"
        )
        show(table(list(found["columns"]), [list(found["columns"].values()), *found["rows"]]))
    if findings.rejects.count:
        show(f"{findings.rejects.count:,} rejected")
        show(rejects_table(findings.rejects.first[:REJECTS_PRINTED]))
    return 0


def sample_pipeline(source: dict[str, Any]) -> Pipeline:
    content = {"sources": {"file": source}, "destinations": [{"table": "preview", "mode": DEFAULT_MODE}]}
    return build_pipeline(content, Path("preview.yaml"))


@contextmanager
def previewed(pipeline: Pipeline, batch: Batch) -> Iterator[tuple[Flow, Transformed, dict[str, Typed]]]:
    """Reads the batch as a first load would, whatever its rejects."""
    if batch.outcome == "failed":
        raise RunError(batch.reason or "")
    inputs = Inputs.of(pipeline, batch, [Path(part.location) for part in batch.parts], datetime.now(UTC))
    pipeline = pipeline.model_copy(update={"max_rejects": Amount.parse("100%")})
    with open_engine() as engine:
        flow = Flow(pipeline, inputs, {}, engine, {}, Wiring(pipeline, engine), Findings(engine.new_path))
        given = flow.transform(flow.read(), stage)
        outputs = flow.outputs(given, stage)
        flow.findings.rejects.flush()
        yield flow, given, outputs


def _describe(name: str, rows: Typed, engine: Engine, limit: int) -> dict[str, Any]:
    cells = rows.as_cells(engine)
    texts = ", ".join(field.text for field in cells.fields)
    first = engine.run(f"select {texts} from {cells.relation} limit {max(limit, 0)}") if texts else []
    columns = {column.name: str(column.type) for column in rows.columns}
    return {"name": name, "row_count": rows.rows, "columns": columns, "rows": first}
