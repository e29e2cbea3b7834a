"""A destination's SQL: what it reads, whether it can stream, and the columns that `*` leaves out."""

import copy
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from tablefeed.duck import Engine
from tablefeed.errors import UsageError
from tablefeed.names import HIDDEN_COLUMNS
from tablefeed.transform.json_numbers import EXACT_EXTRACT

Node = dict[str, Any]


class Query:
    def __init__(self, sql: str, destination: str, engine: Engine) -> None:
        self._engine = engine
        self._serialized = engine.value("select json_serialize_sql(?)", sql)
        self._tree = json.loads(self._serialized)
        if self._tree["error"] or len(self._tree["statements"]) != 1:
            problem = self._tree.get("error_message") or "it has several statements"
            problem = "it is not a select" if self._tree.get("error_type") == "not implemented" else problem
            raise UsageError(f"The sql of {destination} must be one query: {problem}.")
        self.text = engine.connection.extract_statements(sql)[0].query.rstrip().removesuffix(";")
        found = list(nodes(self._tree))
        own = {name for node in found for name in named_queries(node)}
        self.tables = {node["table_name"].lower() for node in found if node.get("type") == "BASE_TABLE"}
        self.inputs = self.tables - own
        self.variables = {node["identifier"] for node in found if node.get("class") == "PARAMETER"}
        self.casts = {node["query_location"] for node in found if node.get("class") == "CAST"}
        self.extracts_json = any(map(_is_json_extract, found))
        self.names_hidden_columns = any(
            node["column_names"][-1].lower() in HIDDEN_COLUMNS
            for node in found
            if node.get("class") == "COLUMN_REF"
        )

    @cached_property
    def as_written(self) -> Node:
        """A separate copy of the parsed query, since `hiding_columns_of` changes `_tree`."""
        node: Node = json.loads(self._serialized)["statements"][0]["node"]
        return node

    @property
    def reads_every_row(self) -> bool:
        """Streaming needs this, since DuckDB may apply a filter or a limit before a row is checked."""
        node = self._tree["statements"][0]["node"]
        narrowing = ("modifiers", "where_clause", "having", "qualify", "sample", "group_expressions")
        return (
            node["type"] == "SELECT_NODE"
            and node["from_table"]["type"] == "BASE_TABLE"
            and not (node["from_table"].get("sample") or named_queries(node))
            and not any(map(node.get, narrowing))
            and not self.names_hidden_columns
        )

    def with_exact_extraction(self) -> str:
        """The query with -> and json_extract replaced by a function that keeps every digit."""
        tree = copy.deepcopy(self._tree)
        for node in filter(_is_json_extract, nodes(tree)):
            if node["class"] == "LAMBDA":
                operands = [{"name": "", "expression": node.pop(side)} for side in ("lhs", "expr")]
                call = json.loads(self._engine.value("select json_serialize_sql('select f()')"))
                del node["syntax_type"]
                node |= call["statements"][0]["node"]["select_list"][0] | {"alias": node["alias"]}
                node["arguments"] = operands
            node |= {"function_name": EXACT_EXTRACT, "qualified_name": {"path": [EXACT_EXTRACT]}}
        return self._as_sql(tree)

    def hiding_columns_of(self, sources: set[str]) -> str:
        """Rewrites the query so that `*` over these sources leaves out `_file` and `_line`."""
        for select in (node for node in nodes(self._tree) if node.get("type") == "SELECT_NODE"):
            aliases = {
                (table["alias"] or table["table_name"]).lower()
                for table in joined_tables(select["from_table"])
                if table["table_name"].lower() in sources & self.inputs
            }
            for star in nodes(select["select_list"], within_subqueries=False):
                name = star.get("relation_name", "").lower()
                covers_a_source = aliases and (not name or name in aliases)
                if star.get("class") == "STAR" and covers_a_source and not star["expr"]:
                    star["exclude_list"] = list(dict.fromkeys([*star["exclude_list"], *HIDDEN_COLUMNS]))
        return self._as_sql(self._tree)

    def _as_sql(self, tree: Node) -> str:
        return str(self._engine.value("select json_deserialize_sql(?)", json.dumps(tree)))


def _is_json_extract(node: Node) -> bool:
    is_function = node.get("function_name", "").lower() == "json_extract" and not node["schema"]
    return is_function or node.get("syntax_type") == "SINGLE_ARROW"


def nodes(tree: Any, within_subqueries: bool = True) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values()) if within_subqueries or tree.get("class") != "SUBQUERY" else []
    for child in tree if isinstance(tree, list) else []:
        yield from nodes(child, within_subqueries)


def named_queries(node: Node) -> dict[str, Node]:
    """The queries of the node's WITH clause, by name."""
    return {entry["key"].lower(): entry["value"] for entry in node.get("cte_map", {}).get("map", [])}


def joined_tables(table: Node) -> list[Node]:
    if table["type"] == "JOIN":
        return joined_tables(table["left"]) + joined_tables(table["right"])
    return [table] if table["type"] == "BASE_TABLE" else []
