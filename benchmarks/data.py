"""Seeded input files. Every value is a hash of the seed and the row's number."""

import gzip
import shutil
from dataclasses import dataclass
from pathlib import Path

import duckdb
import openpyxl

COLUMNS = {
    "id": "bigint",
    "first_name": "text",
    "last_name": "text",
    "email": "text",
    "age": "integer",
    "balance": "numeric(12,2)",
    "joined": "date",
    "seen_at": "timestamp",
    "active": "boolean",
    "note": "text",
}
WIDE_COLUMNS = {f"{name}_{copy}": kind for copy in range(20) for name, kind in COLUMNS.items()}
BAD_ROW = "id % 1000 = 999"
CHANGED_ROW = "id % 100 = 7"


@dataclass
class Data:
    folder: Path
    rows: int
    seed: int

    def file(self, name: str) -> Path:
        path = self.folder / name
        if not path.exists():
            getattr(self, "_" + name.replace(".", "_"))(path)
        return path

    def _query(self, rows: int | None = None) -> str:
        def below(limit: int, salt: int) -> str:
            return f"(hash(id, {self.seed}, {salt}) % {limit})::integer"

        return f"""
            select id, ['Ana', 'Björn', 'Chidi', 'Dee', 'Emmanuel'][1 + {below(5, 1)}] || {below(999, 2)} as first_name,
                'Surname' || {below(50_000, 3)} as last_name, 'User' || id || '@Example.com' as email,
                {below(90, 4)} as age, ({below(10**7, 5)} * 0.01)::decimal(12, 2) as balance,
                date '2015-01-01' + {below(4000, 6)} as joined,
                timestamp '2020-01-01' + to_seconds({below(10**8, 7)}) as seen_at, {below(3, 8)} = 0 as active,
                case when {below(10, 9)} > 0 then 'order note ' || {below(9999, 10)} end as note
            from range({rows or self.rows}) as numbers(id)
        """

    def _copy(self, query: str, path: Path, options: str = "format csv") -> None:
        duckdb.connect().execute(f"copy ({query}) to '{path}' ({options})")

    def _clean_csv(self, path: Path) -> None:
        self._copy(self._query(), path)

    def _quoted_csv(self, path: Path) -> None:
        self._copy(self._query(), path, "format csv, force_quote (first_name, last_name, email, note)")

    def _changed_csv(self, path: Path) -> None:
        self._copy(f"select * replace (age + ({CHANGED_ROW})::integer as age) from ({self._query()})", path)

    def _rejects_csv(self, path: Path) -> None:
        self._copy(f"select * replace (if({BAD_ROW}, 'old', age::text) as age) from ({self._query()})", path)

    def _messy_csv(self, path: Path) -> None:
        """A title, semicolons, decimal commas and padding. Half of the bad rows have a field too many."""
        spelled = {
            "age": f"if({BAD_ROW}, if(id % 2000 = 999, 'old', '4; 2'), age::text)",
            "balance": "replace(balance::text, '.', ',')",
        }
        line = " || ' ; ' || ".join(f"coalesce({spelled.get(name, name)}::text, '')" for name in COLUMNS)
        top = f"unnest(['Customer export', ' ', '{' ; '.join(COLUMNS)}'])"
        query = f"select {top} union all select {line} from ({self._query()})"
        self._copy(query, path, "format csv, header false, quote ''")

    def _wide_csv(self, path: Path) -> None:
        """As many cells as the other files, in a twentieth of the rows."""
        columns = ", ".join(f"{name.rpartition('_')[0]} as {name}" for name in WIDE_COLUMNS)
        self._copy(f"select {columns} from ({self._query(max(self.rows // 20, 1))})", path)

    def _clean_csv_gz(self, path: Path) -> None:
        with self.file("clean.csv").open("rb") as plain, gzip.open(path, "wb", 1) as packed:
            shutil.copyfileobj(plain, packed)

    def _clean_jsonl(self, path: Path) -> None:
        self._copy(self._query(), path, "format json")

    def _clean_json(self, path: Path) -> None:
        self._copy(self._query(), path, "format json, array true")

    def _clean_parquet(self, path: Path) -> None:
        self._copy(self._query(), path, "format parquet")

    def _clean_xlsx(self, path: Path) -> None:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (list(COLUMNS), *duckdb.connect().execute(self._query()).fetchall()):
            sheet.append(row)
        book.save(path)
