"""Reads from a parsed query where a source's column ends up, and which sources are joined."""

from collections.abc import Mapping
from typing import Any

from tablefeed.names import match_key
from tablefeed.pipeline.model import Column
from tablefeed.transform.sql import Node, joined_tables, named_queries


def declared_as(name: str, columns: Mapping[str, Column]) -> str | None:
    """The name that a `columns:` section gives this column. None if it gives this name to another column."""
    key = match_key(name)
    for own, column in columns.items():
        if match_key(column.from_ or own) == key:
            return own
    return None if key in map(match_key, columns) else name


def selected_as(query: Node, source: str, name: str) -> str | None:
    """The name under which the outermost select gives the source's column unchanged."""
    if query["type"] != "SELECT_NODE" or source.lower() in named_queries(query):
        return None
    aliases = {
        (table["alias"] or source).lower()
        for table in joined_tables(query["from_table"])
        if table["table_name"].lower() == source.lower() and not table["column_name_alias"]
    }
    key, prefixes = match_key(name), {"", *aliases}
    for item in query["select_list"] if aliases else []:
        if item["class"] == "COLUMN_REF":
            *table, column = item["column_names"]
            if match_key(column) == key and ".".join(table).lower() in prefixes:
                return str(item["alias"] or column)
        elif item["class"] == "STAR" and not item["columns"] and item["relation_name"].lower() in prefixes:
            gone = [*item["exclude_list"], *(entry["key"] for entry in item["replace_list"])]
            gone += [entry["column"] for entry in item["qualified_exclude_list"]]
            if key not in map(match_key, gone):
                renamed = {match_key(entry["key"]["column"]): entry["value"] for entry in item["rename_list"]}
                return str(renamed.get(key, name))
    return None


def joins(query: Node) -> list[set[str]]:
    """Each set of tables whose rows depend on one another: by a join, a subquery, except or intersect."""
    found: list[set[str]] = []

    def reach(tree: Any, named: dict[str, set[str]], is_union: bool = False) -> set[str]:
        if isinstance(tree, dict):
            for name, inner in named_queries(tree).items():
                named = named | {name: reach(inner, named)}
            if tree.get("type") == "BASE_TABLE":
                return named.get(name := tree["table_name"].lower(), {name})
            is_union = str(tree.get("setop_type")).startswith("UNION")
            tree = [child for key, child in tree.items() if key != "cte_map"]
        children = tree if isinstance(tree, list) else []
        parts = [tables for child in children if (tables := reach(child, named, is_union))]
        tables = set().union(*parts)
        if len(parts) > 1 and not is_union:
            found.append(tables)
        return tables

    reach(query, {})
    return found
