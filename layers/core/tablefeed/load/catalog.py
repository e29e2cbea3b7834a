"""What the catalog says about a destination table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tablefeed.errors import RunError
from tablefeed.load.database import Session
from tablefeed.pipeline.model import table_parts
from tablefeed.pipeline.pgtype import PgType
from tablefeed.read.columns import Known
from tablefeed.read.engine import literal, quoted
from tablefeed.transform.conform import Shape

_RIGHTS = ("select", "insert", "update", "delete", "truncate")
_KINDS = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}


@dataclass(frozen=True)
class TableColumn:
    name: str
    base_type: str  # without any domain
    unbounded_type: str  # and without its length or precision
    labels: list[str] | None
    required: bool
    has_default: bool
    computed: bool
    always_numbered: bool  # GENERATED ALWAYS AS IDENTITY, which UPDATE may not set
    sequence: str | None
    may_set_sequence: bool | None

    @cached_property
    def type(self) -> PgType:
        name, is_array = self.base_type.removesuffix("[]"), self.base_type.endswith("[]")
        if self.labels is not None:
            return PgType(name, array=is_array, labels=tuple(self.labels))
        try:
            return replace(PgType.parse(name), array=is_array)
        except ValueError:
            return PgType(name, array=is_array)  # Postgres will parse it from text


@dataclass(frozen=True)
class Reference:
    table: str
    oid: int
    cascades: bool
    may_read: bool
    columns: list[list[str]]  # pairs: theirs, ours


@dataclass
class Table:
    name: str  # as the pipeline has it
    sql: str
    oid: int | None = None  # None until it is created
    is_plain: bool = True  # no partitions or children
    is_owned: bool = True
    has_row_security: bool = False
    has_triggers: bool = False
    rights: list[str] = field(default_factory=lambda: list(_RIGHTS))
    columns: dict[str, TableColumn] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)
    is_ours: bool = False  # tablefeed created it
    takes_new_columns: bool = False
    inferred: list[str] = field(default_factory=list)

    @property
    def can_truncate(self) -> bool:
        """And then take COPY FREEZE."""
        return self.is_plain and "truncate" in self.rights and not (self.references or self.has_row_security)

    @property
    def shape(self) -> Shape:
        if self.oid is None:
            return Shape()
        may_alter = self.is_ours and self.is_owned
        columns = [
            Known(
                c.name, c.type, c.required, may_alter and c.name in self.inferred, automatic=bool(c.sequence)
            )
            for c in self.columns.values()
            if not c.computed
        ]
        computed = [column.name for column in self.columns.values() if column.computed]
        return Shape(columns, may_alter and self.takes_new_columns, may_alter, computed)


def _as_sql(name: str) -> str:
    return ".".join(map(quoted, table_parts(name)))


def exists(session: Session, name: str) -> bool:
    return bool(session.value("select to_regclass(:name) is not null", name=_as_sql(name)))


def describe(session: Session, name: str) -> Table:
    """Locks the table against changes of shape, since binary COPY would store a stale type as garbage."""
    sql = _as_sql(name)
    found = session.run(
        "select oid, relkind, relnamespace::regnamespace::text, relhassubclass, pg_has_role(relowner, 'usage'), "
        "row_security_active(oid), exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal), "
        "array(select r from unnest(cast(:rights as text[])) as r where has_table_privilege(c.oid, r)) "
        "from pg_class as c where oid = to_regclass(:name)",
        name=sql,
        rights=list(_RIGHTS),
    )
    if not found:
        return Table(name, sql)
    oid, kind, schema, has_children, is_owned, has_row_security, has_triggers, rights = found[0]
    if kind not in "rp" or schema in ("tablefeed", "pg_catalog"):
        what = _KINDS.get(kind, "not a table that tablefeed may write")
        raise RunError(f"{name} is {what}. Load into a table of your own.")
    table = Table(
        name, sql, oid, kind == "r" and not has_children, is_owned, has_row_security, has_triggers, rights
    )
    require(table, ["insert"], "Loading")
    query = Path(__file__).with_name("catalog.sql").read_text(encoding="utf-8")
    (locked,), (facts,) = session.run(
        f"lock table {sql} in row exclusive mode; select to_regclass({literal(sql)})::oid; "
        + query.replace(":table", f"{int(oid)}::oid")
    )
    if locked != oid:  # another table took its name while this waited for the lock
        return describe(session, name)
    table.columns = {column["name"]: TableColumn(**column) for column in facts["columns"]}
    table.references = [Reference(**reference) for reference in facts["references"]]
    if ours := facts["ours"]:
        table.is_ours, table.takes_new_columns = True, ours["takes_new_columns"]
        table.inferred = ours["inferred_columns"]
    return table


def require(table: Table, rights: list[str], purpose: str) -> None:
    if missing := [right for right in rights if right not in table.rights]:
        raise RunError(
            f"{purpose} needs rights that this role lacks on {table.name}. "
            f"Have its owner run  grant {', '.join(missing)} on {table.sql} to ROLE."
        )
