"""Turns the measurements into the tables and the chart of docs/performance.md."""

import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.loads import Results

HEADLINE = ("declared, SQL transform", 2_000_000)
MILLION = 1_000_000

Key = tuple[str, int, str]  # case, rows, contender


def _target(
    label: str,
    ours: tuple[str, int],
    theirs: tuple[str, int],
    peer: str | None,
    limit: float,
    via: str = "command line",
) -> tuple[str, Key, Key, float]:
    return label, (*ours, via), (*theirs, peer or via), limit


_TARGETS = [
    _target("2,000,000 rows with transforms, to `psql \\copy`", HEADLINE, HEADLINE, "psql", 1),
    _target("The same, to dlt", HEADLINE, HEADLINE, "dlt", 0.5),
    _target("Inferred types, to declared", ("inferred, SQL transform", 2 * MILLION), HEADLINE, None, 1.5),
    _target("1,000,000 rows, to `psql \\copy`", ("replace", MILLION), ("replace", MILLION), "psql", 1.5),
    _target("A messy file, to a clean one", ("messy, 0.1% rejects", MILLION), ("replace", MILLION), None, 3),
    *(
        _target(f"{case}, to dlt", (case, MILLION), (case, MILLION), "dlt", limit)
        for case, limit in (
            ("JSON Lines", 0.5),
            ("Parquet", 0.5),
            ("upsert, 1% changed", 0.5),
            ("Python rows", 0.2),
        )
    ),
    _target(
        "Courses, warm handler, to dlt", ("courses, warm", 7), ("courses, warm", 7), "dlt", 0.1, "handler"
    ),
    _target(
        "Courses, cold handler, to dlt", ("courses, cold", 7), ("courses, cold", 7), "dlt", 0.5, "handler"
    ),
    _target("10,000,000 rows, to 1,000,000", (HEADLINE[0], 10 * MILLION), (HEADLINE[0], MILLION), None, 11),
    _target(
        "Twenty slow URLs, to one at a time",
        ("slow URLs", 20),
        ("slow URLs, serial", 20),
        None,
        0.25,
        "extract handler",
    ),
]


@dataclass
class Report:
    results: dict[tuple[str, int], Results] = field(default_factory=dict)

    def seconds(self, key: Key) -> float | None:
        measures = self.results.get(key[:2], {}).get(key[2])
        return statistics.median(measure.seconds for measure in measures) if measures else None

    def line(self, case: str, rows: int) -> str:
        results = self.results[case, rows]

        def cell(name: str) -> str:
            if not results.get(name):
                return " | "
            return f"{self.seconds((case, rows, name)):.3g} | {max(m.megabytes for m in results[name]):.0f}"

        handler = results.get("handler", [])
        moto = f"{statistics.median(m.moto_seconds for m in handler):.2f}" if handler else ""
        others = [name for name in results if name not in ("command line", "handler")]
        peers = ", ".join(f"{name} {self.seconds((case, rows, name)):.3g}" for name in others)
        return f"| {case} | {rows:,} | {cell('command line')} | {cell('handler')} | {moto} | {peers} |"

    def targets(self) -> str:
        lines = ["| Time of | Ratio | Target | |", "|---|--:|--:|---|"]
        for label, ours, theirs, limit in _TARGETS:
            if (mine := self.seconds(ours)) and (other := self.seconds(theirs)):
                lines.append(
                    f"| {label} | {mine / other:.2f} | {limit:g} | {'met' if mine / other <= limit else 'missed'} |"
                )
        return "\n".join(lines)

    def table(self) -> str:
        order = list(dict.fromkeys(case for case, _ in self.results))
        keys = sorted(self.results, key=lambda key: (order.index(key[0]), key[1]))
        head = [
            "| Case | Rows | Command line, s | MB | Handler, s | MB | moto, s | Others, s |",
            "|---|" + "--:|" * 6 + "---|",
        ]
        return "\n".join([*head, *(self.line(*key) for key in keys)])

    def chart(self) -> str:
        labels = {
            "floor": "binary COPY alone",
            "handler": "tablefeed, warm handler",
            "command line": "tablefeed, command line",
            "psql": "psql \\copy, no transform",
            "dlt": "dlt",
        }
        bars = sorted((self.seconds((*HEADLINE, name)) or 0, label) for name, label in labels.items())
        shapes = [
            '<text x="12" y="24" font-weight="bold">Seconds to load 2,000,000 rows of 10 columns</text>'
        ]
        for row, (seconds, label) in enumerate(bars):
            y, width = 42 + 30 * row, 380 * seconds / bars[-1][0]
            colour = "#1f6fb5" if "tablefeed" in label else "#a9b0b8"
            shapes += [
                f'<text x="190" y="{y + 15}" text-anchor="end">{label}</text>',
                f'<rect x="200" y="{y}" width="{width:.0f}" height="21" fill="{colour}"/>',
                f'<text x="{208 + width:.0f}" y="{y + 15}">{seconds:.2f}</text>',
            ]
        frame = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="200" style="font: 13px sans-serif">'
        return "\n".join([frame, '<rect width="640" height="200" fill="white"/>', *shapes, "</svg>\n"])

    def write(self, page: Path, versions: str) -> None:
        cpu = (
            re.search(r"model name\s*: (.*)", info.read_text())
            if (info := Path("/proc/cpuinfo")).exists()
            else None
        )
        machine = (
            f"Measured on {os.cpu_count()} cores of {cpu[1] if cpu else platform.machine()}, with {versions}."
        )
        text = page.read_text()
        for name, content in (("machine", machine), ("targets", self.targets()), ("table", self.table())):
            before, start, rest = text.partition(f"<!-- {name} -->\n")
            text = before + start + content + "\n" + rest[rest.index("<!-- end -->") :]
        page.write_text(text)
        page.with_suffix(".svg").write_text(self.chart())
