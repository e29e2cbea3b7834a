"""tablefeed demo"""

import argparse
from importlib.util import find_spec
from typing import Any

from tablefeed.cli.output import exit_status, say, show, show_json, show_report, table
from tablefeed.errors import UsageError
from tablefeed.local.cloud import EXAMPLES
from tablefeed.local.examples import example_cloud, run_example
from tablefeed.local.postgres import private_postgres
from tablefeed.pipeline.file import read_pipeline
from tablefeed.postgres.session import Session
from tablefeed.report import Report
from tablefeed.sql import quoted, quoted_table

EXAMPLE = "tablefeed demo courses"

NAMES = ("courses", "courses_base64", "customers", "policies", "members", "albums")

_EXTRA_MODULES = ("moto", "flask", "flask_cors", "pandas")


def configure(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(NAMES)
    parser.add_argument("name", nargs="?", choices=NAMES, metavar="NAME", help=f"{names}; all by default")


def main(arguments: argparse.Namespace) -> int:
    if not all(map(find_spec, _EXTRA_MODULES)):
        raise UsageError(
            "The demo needs the demo extra. Install tablefeed again with [demo] after its folder or wheel, "
            'as in  pip install ".[demo]"'
        )
    say("Starting Postgres, a stand-in for AWS, and sample HTTP and SFTP servers. All data is sample data.")
    runs: list[tuple[Report, list[dict[str, Any]]]] = []
    with (
        private_postgres(settings={"fsync": "off", "timezone": "UTC"}) as postgres,
        example_cloud(postgres.url) as cloud,
        postgres.database.connect() as session,
    ):
        for name in [arguments.name] if arguments.name else NAMES:
            pipeline = read_pipeline(EXAMPLES / f"{name}.yaml")
            report = run_example(cloud, pipeline)
            loaded = pipeline.destinations if report.status == "loaded" else []
            tables = [_contents(session, each.table) for each in loaded if each.table]
            runs.append((report, tables))
            if not arguments.json:
                start = "dropped file" if pipeline.inbox_sources else "schedule event → extract"
                show(f"\n{start} → S3 → event → load → Postgres")
                _show_run(report, tables)
    status = max(exit_status(report) for report, _ in runs)
    if arguments.json:
        error = next((report.error for report, _ in runs if report.error), None)
        results = [report.to_json() | {"tables": tables} for report, tables in runs]
        show_json({"status": "failed" if status else "loaded", "error": error, "runs": results})
    return status


def _contents(session: Session, name: str) -> dict[str, Any]:
    relation = quoted_table(name)
    query = (
        "select attname from pg_attribute where attrelid = to_regclass(:name) and attnum > 0 order by attnum"
    )
    columns = [column for (column,) in session.run(query, name=relation)]
    texts = ", ".join(f"{quoted(column)}::text" for column in columns)
    rows = session.run(f"select {texts} from {relation} order by 1")
    return {"name": name, "columns": columns, "rows": rows}


def _show_run(report: Report, tables: list[dict[str, Any]]) -> None:
    show_report(report, as_json=False)
    for found in tables:
        show(f"\n{found['name']}\n{table(found['columns'], found['rows'])}")
    for file in report.files:
        show(f"\nWrote {file}")
