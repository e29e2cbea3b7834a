"""Turns the measurements into the tables and the chart of docs/performance.md."""

import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.loads import OURS, Results

HEADLINE = ("declared, SQL transform", 2_000_000)
MILLION = 1_000_000
UPSERT, EXTRACT, DLT_WAYS = "upsert, 1% changed", "extract handler", ("dlt", "dlt via Arrow")

Key = tuple[str, int, str]  # case, rows, contender


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


def _at(case: str, rows: int = MILLION, by: str = "command line") -> Key:
    return case, rows, by


# Each is a label, two times, and the most that their ratio may be.
_TARGETS = [
    (r"2,000,000 rows with transforms, to `psql \copy`", _at(*HEADLINE), _at(*HEADLINE, "psql"), 1),
    ("The same, to dlt", _at(*HEADLINE), _at(*HEADLINE, "dlt"), 0.5),
    ("Inferred types, to declared", _at("inferred, SQL transform", 2 * MILLION), _at(*HEADLINE), 1.5),
    (r"1,000,000 rows, to `psql \copy`", _at("replace"), _at("replace", by="psql"), 1.5),
    ("A messy file, to a clean one", _at("messy, 0.1% rejects"), _at("replace"), 3),
    *((f"{case}, to dlt", _at(case), _at(case, by="dlt"), 0.5) for case in ("JSON Lines", "Parquet", UPSERT)),
    *((f"Python rows, to {dlt}", _at("Python rows"), _at("Python rows", by=dlt), 0.2) for dlt in DLT_WAYS),
    (
        "Courses, warm handler, to dlt",
        _at("courses, warm", 7, "handler"),
        _at("courses, warm", 7, "dlt"),
        0.1,
    ),
    (
        "Courses, cold handler, to dlt",
        _at("courses, cold", 7, "handler"),
        _at("courses, cold", 7, "dlt"),
        0.5,
    ),
    ("10,000,000 rows, to 1,000,000", _at(HEADLINE[0], 10 * MILLION), _at(HEADLINE[0]), 11),
    (
        "Twenty slow URLs, to one at a time",
        _at("slow URLs", 20, EXTRACT),
        _at("slow URLs, serial", 20, EXTRACT),
        0.25,
    ),
]


def line_of(case: str, rows: int, results: Results) -> str:
    def median(name: str, figure: str = "seconds") -> float:
        return statistics.median(getattr(measure, figure) for measure in results[name])

    cells = [case, f"{rows:,}"]
    for name in OURS:
        is_measured = name in results
        cells += (
            [f"{median(name):.3g}", f"{max(m.megabytes for m in results[name]):.0f}"]
            if is_measured
            else ["", ""]
        )
    cells.append(f"{median('handler', 'moto_seconds'):.2f}" if "handler" in results else "")
    cells.append(", ".join(f"{name} {median(name):.3g}" for name in results if name not in OURS))
    return f"| {' | '.join(cells)} |"


@dataclass
class Report:
    """It holds the table's own lines, so that a run of some cases can update a page that has them all."""

    lines: dict[tuple[str, int], str] = field(default_factory=dict)

    @classmethod
    def on(cls, page: Path) -> "Report":
        report = cls()
        for line in page.read_text().partition("<!-- table -->\n")[2].splitlines()[2:]:
            if line.startswith("|"):
                report.add(line)
        return report

    def add(self, line: str) -> None:
        case, rows, *_ = _cells(line)
        self.lines[case, int(rows.replace(",", ""))] = line

    def seconds(self, key: Key) -> float | None:
        if key[:2] not in self.lines:
            return None
        _, _, command_line, _, handler, _, _, others = _cells(self.lines[key[:2]])
        found = dict(zip(OURS, (command_line, handler), strict=True)) | dict(
            re.findall(r"(\w[^,]*) ([\d.]+)", others)
        )
        return float(found[key[2]]) if found.get(key[2]) else None

    def targets(self) -> str:
        lines = ["| Time of | Ratio | Target | |", "|---|--:|--:|---|"]
        for label, ours, theirs, limit in _TARGETS:
            if (mine := self.seconds(ours)) and (other := self.seconds(theirs)):
                lines.append(
                    f"| {label} | {mine / other:.2f} | {limit:g} | {'met' if mine <= limit * other else 'missed'} |"
                )
        return "\n".join(lines)

    def table(self) -> str:
        order = list(dict.fromkeys(case for case, _ in self.lines))
        keys = sorted(self.lines, key=lambda key: (order.index(key[0]), key[1]))
        head = [
            "| Case | Rows | Command line, s | MB | Handler, s | MB | moto, s | Others, s |",
            "|---|" + "--:|" * 6 + "---|",
        ]
        return "\n".join([*head, *(self.lines[key] for key in keys)])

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
            y, width = 42 + 30 * row, 380 * seconds / (bars[-1][0] or 1)
            colour = "#1f6fb5" if "tablefeed" in label else "#a9b0b8"
            shapes += [
                f'<text x="190" y="{y + 15}" text-anchor="end">{label}</text>',
                f'<rect x="200" y="{y}" width="{width:.0f}" height="21" fill="{colour}"/>',
                f'<text x="{208 + width:.0f}" y="{y + 15}">{seconds:.2f}</text>',
            ]
        frame = (
            '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="200" style="font: 13px sans-serif">'
        )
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
