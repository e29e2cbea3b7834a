"""tablefeed init"""

import argparse
import json
import re
from dataclasses import replace
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from tablefeed.aws.secrets import read_secret
from tablefeed.batch import Batch
from tablefeed.cli import options
from tablefeed.cli.by_hand import new_batch
from tablefeed.cli.output import command_line, say, show, show_json
from tablefeed.cli.preview import previewed, sample_pipeline
from tablefeed.coerce.typed import TypedColumn
from tablefeed.errors import UsageError
from tablefeed.extract.run import probe
from tablefeed.messages import in_quotes
from tablefeed.names import column_names
from tablefeed.selection import extend_path

EXAMPLE = "tablefeed init orders https://api.example.com/orders"

_LARGEST_PEEK_BYTES = 64 * 2**20
_EXPLAINED = {
    "delimiter": "between fields",
    "skip": "lines above the header",
    "header": "whether the first row holds the names",
    "decimal": "the decimal mark",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="of the pipeline, its source and its table")
    parser.add_argument("sample", metavar="FILE_OR_URL")
    options.add_pipelines(parser)
    options.add_reading(parser)


def main(arguments: argparse.Namespace) -> int:
    if not re.fullmatch(r"[A-Za-z][\w-]{0,50}", arguments.name, re.ASCII):
        raise UsageError(
            "Start NAME with a letter, and use up to 51 letters, digits, hyphens and underscores."
        )
    path = arguments.pipelines / f"{arguments.name}.yaml"
    if path.exists():
        raise UsageError(f"{path} exists already. Choose another name, or remove it.")
    name = arguments.name.replace("-", "_").lower()
    url = arguments.sample if re.match(r"https?://", arguments.sample) else None
    source: dict[str, Any] = options.source_settings(arguments)
    source |= {"http": {"url": url, "paging": "none"}} if url else {}
    with TemporaryDirectory(prefix="tablefeed-") as folder:

        def sample() -> tuple[Batch, dict[str, str]]:
            pipeline = sample_pipeline(source)
            if not url:
                return new_batch(pipeline, [("file", arguments.sample)], []), {}
            found = probe(pipeline, "file", Path(folder), read_secret, as_a_run=True)
            return replace(new_batch(pipeline, [], []), parts=found.parts), found.suggested

        batch, suggested = sample()
        if "select" not in source and (select := _likely_select(batch)):
            source["select"] = select
            batch, suggested = sample()  # extract needs `select` to tell the records from the paging fields
        with previewed(sample_pipeline(source), batch) as (flow, transformed, outputs):
            columns, findings = outputs["preview"].columns, transformed.sources["file"].cells.findings
    decimal_marks = {column.findings["decimal"] for column in columns if "decimal" in column.findings}
    read = findings | ({"decimal": decimal_marks.pop()} if len(decimal_marks) == 1 else {}) | source["read"]
    reasons = flow.findings.rejects.reasons
    notes = flow.findings.notes + [f"{count:,} rejected: {reason}" for reason, count in reasons.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    text = _pipeline_text(name, suggested.get("paging"), source | {"read": read}, columns, notes)
    path.write_text(text, encoding="utf-8")
    for note in notes:
        say(f"note: {note}")
    if arguments.json:
        show_json({"status": "written", "path": str(path), "notes": notes, "error": None})
    else:
        given = [] if url else ["--input", f"{name}={arguments.sample}"]
        advice = f"Set {name.upper()}_URL to the URL, and try" if url and _may_be_secret(url) else "Try"
        show(f"Wrote {path}. {advice} it with\n  {command_line('run', str(path), *given, '--local')}")
    return 0


def _may_be_secret(url: str) -> bool:
    parts = urlsplit(url)
    return bool(parts.query or parts.username)


def _likely_select(batch: Batch) -> str | None:
    """The one key of a JSON object that holds records, or text of several lines."""
    file = Path(batch.parts[0].location) if batch.parts else None
    if not file or not file.is_file() or file.stat().st_size > _LARGEST_PEEK_BYTES:
        return None
    try:
        paths = _record_paths(json.loads(file.read_bytes()), depth=3)
    except (ValueError, RecursionError):
        return None
    return reduce(extend_path, paths[0], "") if len(paths) == 1 else None


def _record_paths(value: object, depth: int) -> list[list[str]]:
    if isinstance(value, dict) and depth:
        return [[key, *path] for key, inner in value.items() for path in _record_paths(inner, depth - 1)]
    holds_records = isinstance(value, list) and value and isinstance(value[0], dict)
    return [[]] if holds_records or (isinstance(value, str) and "\n" in value.strip()) else []


def _yaml(value: object) -> str:
    if isinstance(value, str) and re.fullmatch(r"\w[\w ]*\w|\w", value):
        return value
    return in_quotes(value).replace("${", "$\\x7b")  # JSON is YAML


def _pipeline_text(
    name: str, paging: str | None, source: dict[str, Any], columns: list[TypedColumn], notes: list[str]
) -> str:
    url, select, read = source.get("http", {}).get("url"), source.get("select"), source["read"]
    lines = ["# Written from a sample. Check the types against what the feed can hold."]
    lines += [f"# {''.join(filter(str.isprintable, note))}" for note in notes]
    lines += ["# schedule: rate(1 hour)"] if url else []
    lines += ["max_rejects: 0  # the count or share of bad rows that a batch may have", "sources:"]
    if url:
        reference = f"${{env:{name.upper()}_URL}}  # it may hold a secret"
        written = reference if _may_be_secret(url) else _yaml(url)
        lines += [f"  {name}:", "    http:", f"      url: {written}"]
        lines += [f"      paging: {paging}  # a guess: check the API's docs"] * bool(paging)
    else:
        lines.append(f"  {name}:  # fed by files dropped at inbox/{name}/, or by --input {name}=FILE")
    lines += [f"    select: {_yaml(select)}  # where the rows are in the JSON"] if select else []
    lines += ["    read:"] if read else []
    for key, value in read.items():
        lines.append(f"      {key}: {_yaml(value)}" + (f"  # {_EXPLAINED[key]}" if key in _EXPLAINED else ""))
    lines += ["    columns:  # each can also take required and check", *map(_column_line, columns)]
    lines += ["destinations:", f"  - table: {name}"]
    lines += ["    mode: replace  # or append; or upsert or sync, with a key"]
    return "\n".join(lines) + "\n"


def _column_line(column: TypedColumn) -> str:
    settings = {"type": str(column.type)}
    if column.header and column_names([column.header]) != [column.name] and not column.name[-1].isdigit():
        settings["from"] = column.header
    if "format" in column.findings:
        settings["format"] = column.findings["format"]
    written = ", ".join(f"{key}: {_yaml(value)}" for key, value in settings.items())
    return f"      {_yaml(column.name)}: " + (f"{{{written}}}" if len(settings) > 1 else str(column.type))
