"""What the catalog says about a destination table."""

import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tablefeed.errors import RunError
from tablefeed.pgtype import TEXT, PgType
from tablefeed.pipeline.model import Pipeline
from tablefeed.postgres.session import Session
from tablefeed.schema import ExistingColumn, TableShape
from tablefeed.sql import literal, quoted_table

_RIGHTS = ("select", "insert", "update", "delete", "truncate")
_OURS = "(select to_json(tables) from tablefeed.tables where relation = :table)"
_KINDS = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}


@dataclass(frozen=True)
class TableColumn:
    name: str
    base_type: str  # the type, with any domain resolved to its base
    unbounded_type: str  # `base_type` without its length or precision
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
    columns: list[list[str]]  # pairs of (the referring table's column, this table's column)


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
    filled: list[str] = field(default_factory=list)  # inferred text columns that are known to hold values
    declared_types: dict[str, list[str]] = field(default_factory=dict)  # the declarations applied, by column
    may_be_published: bool = False
    may_stage: bool = True  # this role may create temporary tables

    @property
    def may_alter(self) -> bool:
        return self.is_ours and self.is_owned

    @property
    def needed_columns(self) -> list[str]:
        """The required columns that a batch must supply. There are none if a trigger might fill them."""
        columns = [] if self.has_triggers else self.columns.values()
        return [c.name for c in columns if c.required and not (c.has_default or c.computed)]

    @property
    def empty_columns(self) -> list[str]:
        """The inferred columns that may be text only because they have had no value yet."""
        unseen = set(self.inferred) - set(self.filled) if self.may_alter else set()
        return [
            c.name for c in self.columns.values() if c.name in unseen and c.type == TEXT and not c.required
        ]

    @property
    def can_truncate(self) -> bool:
        """Whether this role can truncate the table and refill it with COPY FREEZE."""
        return self.is_plain and "truncate" in self.rights and not (self.references or self.has_row_security)

    @property
    def shape(self) -> TableShape:
        if self.oid is None:
            return TableShape()
        may_alter, empty = self.may_alter, self.empty_columns
        columns = [
            ExistingColumn(
                c.name,
                c.type,
                c.required,
                inferred=may_alter and c.name in self.inferred,
                automatic=bool(c.sequence),
                is_empty=c.name in empty,
                declared_as=tuple(self.declared_types.get(c.name, ())) if may_alter else (),
            )
            for c in self.columns.values()
            if not c.computed
        ]
        computed = [column.name for column in self.columns.values() if column.computed]
        return TableShape(columns, may_alter and self.takes_new_columns, may_alter, computed)


def exists(session: Session, name: str) -> bool:
    return bool(session.value("select to_regclass(:name) is not null", name=quoted_table(name)))


def describe(session: Session, name: str, to_write: bool = True) -> Table:
    """With `to_write`, locks the table against ALTER: binary COPY of an outdated type would store garbage."""
    sql = quoted_table(name)
    may_stage, oid, *found = session.run(
        "select has_database_privilege(current_database(), 'temporary'), oid, relkind, "
        "relnamespace::regnamespace::text, relhassubclass, pg_has_role(relowner, 'usage'), "
        "row_security_active(oid), exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal), "
        "array(select r from unnest(cast(:rights as text[])) as r where has_table_privilege(c.oid, r)) "
        "from (select) as one left join pg_class as c on oid = to_regclass(:name)",
        name=sql,
        rights=list(_RIGHTS),
    )[0]
    if oid is None:
        return Table(name, sql, may_stage=may_stage)
    kind, schema, has_children, is_owned, has_row_security, has_triggers, rights = found
    if kind not in "rp" or schema in ("tablefeed", "pg_catalog"):
        what = _KINDS.get(kind, "not a table that tablefeed may write")
        raise RunError(f"{name} is {what}. Load into a table of your own.")
    table = Table(
        name, sql, oid, kind == "r" and not has_children, is_owned, has_row_security, has_triggers, rights
    )
    require(table, ["insert"], "Loading")
    query = Path(__file__).with_name("catalog.sql").read_text(encoding="utf-8")
    has_log = to_write or may_read_log(session, "tables")
    query = query.replace(":ours", _OURS if has_log else "null").replace(":table", f"{int(oid)}::oid")
    lock = f"lock table {sql} in row exclusive mode; " * to_write
    (locked,), (facts,) = session.run(f"{lock}select to_regclass({literal(sql)})::oid; {query}")
    if locked != oid:  # another table took its name while this waited for the lock
        return describe(session, name, to_write)
    table.columns = {column["name"]: TableColumn(**column) for column in facts["columns"]}
    table.references = [Reference(**reference) for reference in facts["references"]]
    table.may_be_published, table.may_stage = facts["may_be_published"], may_stage
    if ours := facts["ours"]:
        table.is_ours, table.takes_new_columns = True, ours["takes_new_columns"]
        table.inferred = ours["inferred_columns"]
        # `check` reads a run log that no load has upgraded yet.
        table.filled, table.declared_types = ours.get("filled_columns", []), ours.get("declared_types", {})
    return table


def describe_all(session: Session, pipeline: Pipeline) -> dict[str, Table]:
    tables = {d.name: describe(session, d.table) for d in pipeline.destinations if d.table}
    refuse_one_table_twice(tables)
    return tables


def refuse_one_table_twice(tables: dict[str, Table]) -> None:
    for one, other in itertools.combinations(tables.values(), 2):
        if one.oid and one.oid == other.oid:
            raise RunError(f"{one.name} and {other.name} are one table. Join their rows with union all.")


def may_read_log(session: Session, table: str) -> bool:
    query = (
        "select has_schema_privilege(relnamespace, 'usage') and has_table_privilege(oid, 'select') from pg_class "
        "where relname = :table and relnamespace = to_regnamespace('tablefeed')"
    )
    return bool(session.value(query, table=table))


def require(table: Table, rights: list[str], purpose: str) -> None:
    if missing := [right for right in rights if right not in table.rights]:
        raise RunError(
            f"{purpose} needs rights that this role lacks on {table.name}. "
            f"Have its owner run  grant {', '.join(missing)} on {table.sql} to ROLE."
        )
