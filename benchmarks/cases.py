"""What is timed."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.data import BAD_ROW, CHANGED_ROW, COLUMNS, WIDE_COLUMNS

SIZES = (10, 10_000, 1_000_000, 10_000_000)
TRANSFORMED = {"first_name": "upper(first_name)", "last_name": "upper(last_name)", "email": "lower(email)"}


@dataclass(frozen=True)
class Case:
    name: str
    file: str = "clean.csv"
    mode: str = "replace"
    transform: str | None = None  # sql, rows or frame
    declared: bool = True
    peers: tuple[str, ...] = ()
    sizes: tuple[int, ...] = SIZES
    columns: dict[str, str] = field(default_factory=lambda: COLUMNS)

    def pipeline(self) -> dict[str, Any]:
        destination: dict[str, Any] = {"table": "loaded", "mode": self.mode}
        if self.mode in ("upsert", "sync"):
            destination["key"] = ["id"]
        if self.transform == "sql":
            replaced = ", ".join(f"{sql} as {name}" for name, sql in TRANSFORMED.items())
            destination["sql"] = f"select * replace ({replaced}) from people"
        return {
            "max_rejects": "1%",
            "sources": {"people": {"columns": self.columns} if self.declared else {}},
            "destinations": [destination],
            **(
                {"transform": f"transforms.py:by_{self.transform}"}
                if self.transform in ("rows", "frame")
                else {}
            ),
        }

    def expected(self, transformed: bool) -> str:
        """SQL for the rows that the table must hold afterwards, from the clean file as psql loaded it."""
        in_unicode = {name: sql.replace(")", ' collate "und-x-icu")') for name, sql in TRANSFORMED.items()}
        changes = in_unicode if self.transform and transformed else {}
        if self.file == "changed.csv":
            changes["age"] = f"age + ({CHANGED_ROW})::integer"
        if self.columns is WIDE_COLUMNS:
            changes = {name: name.rpartition("_")[0] for name in WIDE_COLUMNS}
        kept = {
            "rejects.csv": f"not {BAD_ROW}",
            "messy.csv": f"not {BAD_ROW}",
            "wide.csv": "id < greatest((select count(*) from reference) / 20, 1)",
        }.get(self.file, "true")
        return f"select {', '.join(f'{changes.get(n, n)} as {n}' for n in self.columns)} from reference where {kept}"


CASES = (
    Case(
        "declared, SQL transform",
        transform="sql",
        peers=("psql", "floor", "dlt", "pandas", "awswrangler"),
        sizes=(10, 10_000, 1_000_000, 2_000_000, 10_000_000),
    ),
    Case(
        "inferred, SQL transform",
        transform="sql",
        declared=False,
        sizes=(10, 10_000, 1_000_000, 2_000_000, 10_000_000),
    ),
    Case("replace", peers=("psql",)),
    Case("append", mode="append"),
    Case("upsert, 1% changed", "changed.csv", mode="upsert", peers=("dlt",)),
    Case("sync, 1% changed", "changed.csv", mode="sync"),
    Case("quoted text", "quoted.csv", peers=("psql",)),
    Case("0.1% rejects", "rejects.csv"),
    Case("messy, 0.1% rejects", "messy.csv"),
    Case("200 columns", "wide.csv", peers=("psql",), columns=WIDE_COLUMNS),
    Case("gzip", "clean.csv.gz"),
    Case("JSON Lines", "clean.jsonl", peers=("dlt",)),
    Case("JSON array", "clean.json"),
    Case("Parquet", "clean.parquet", peers=("dlt",)),
    Case("xlsx", "clean.xlsx", sizes=SIZES[:3]),  # a sheet ends at 1,048,576 rows
    Case("Python rows", transform="rows", peers=("dlt", "dlt via Arrow")),
    Case("pandas frame", transform="frame", sizes=SIZES[:3]),  # a frame is in memory whole
)
