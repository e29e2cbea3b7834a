"""Reads DuckDB's plan of a query, which knows the type of every expression."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from tablefeed.duck import Engine
from tablefeed.transform.json_numbers import EXACT_FUNCTIONS
from tablefeed.transform.sql import Node, nodes

TRACED = "ENUM('#traced')"  # a column of this type can be followed through the plan

# Plan steps that pass a value along, or count it, without comparing it or computing with it.
_PASSING = (
    *("LOGICAL_PROJECTION", "LOGICAL_AGGREGATE_AND_GROUP_BY", "LOGICAL_WINDOW"),
    *("WINDOW_LAG", "WINDOW_LEAD", "WINDOW_FIRST_VALUE", "WINDOW_LAST_VALUE"),
    *("CASE_EXPR", "OPERATOR_COALESCE", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"),
)
_PASSING_FUNCTIONS = ("count", "first", "last", "any_value")
_CAST_THROUGH_DOUBLE = ("DECIMAL", "STRUCT", "LIST", "ARRAY", "MAP", "UNION", "VARIANT")


class Plan:
    def __init__(self, view: str, engine: Engine) -> None:
        self._tree = json.loads(engine.value("select json_serialize_plan(?)", f"from {view}"))

    def looks_at_traced(self, written_casts: Collection[int]) -> bool:
        """Whether the query uses a TRACED value, other than to pass it along or cast it explicitly.

        `written_casts` are the offsets in the query of the casts that its author wrote.
        """
        if self._tree["error"]:
            return True
        for node in nodes(self._tree):
            if node.get("type") in ("LOGICAL_EXCEPT", "LOGICAL_INTERSECT"):
                if any(map(_is_traced, nodes(node))):
                    return True
            elif _is_step(node) and any(map(_is_traced, _operands(node))):
                is_cast = node["type"] == "OPERATOR_CAST" and node["query_location"] in written_casts
                if not (is_cast or _only_passes(node)):
                    return True
        return False

    def rounding_json_step(self) -> str | None:
        """Names a step that would read JSON's fractions as doubles."""
        if self._tree["error"]:
            return "a function"
        for node in filter(_is_step, nodes(self._tree)):
            name = _function(node)
            if name == "json_extract":
                return "a dot or a subscript"
            if "json" in name and name not in EXACT_FUNCTIONS:
                return name
            if node["type"] == "OPERATOR_CAST" and node["return_type"]["id"] in _CAST_THROUGH_DOUBLE:
                kinds = (part for operand in _operands(node) for part in nodes(operand.get("return_type")))
                if any(kind.get("alias") == "JSON" for kind in kinds):
                    return "a cast"
        return None


def _is_step(node: Node) -> bool:
    return "expression_class" in node or str(node.get("type")).startswith("LOGICAL_")


def _operands(tree: Any) -> Iterator[Node]:
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from [child] if isinstance(child, dict) and _is_step(child) else _operands(child)


def _only_passes(node: Node) -> bool:
    """Whether the step only passes traced values along. Grouping, ordering and DISTINCT compare them."""
    is_passing = node["type"] in _PASSING or _function(node) in _PASSING_FUNCTIONS
    keys = [node.get(part) for part in ("groups", "partitions", "orders", "order_bys", "arg_orders")]
    is_distinct = node.get("aggregate_type") == "DISTINCT" or node.get("distinct")
    return is_passing and not is_distinct and not any(map(_is_traced, _operands(keys)))


def _function(node: Node) -> str:
    return str(node.get("qname", {}).get("path", [""])[-1])


def _is_traced(node: Node) -> bool:
    return bool((node.get("return_type", {}).get("type_info") or {}).get("values") == ["#traced"])
