"""Searches and writes JSON with exact numbers. The libraries use floats, while our data holds Decimals."""

import decimal
import json
import math
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal, DecimalException, Inexact, InvalidOperation
from functools import cache, partial
from json.encoder import encode_basestring_ascii
from typing import Any

from tablefeed.decode.json_text import DECODER
from tablefeed.errors import RunError

_DIGITS = 1_000  # of a sum or an average; one that needs more is refused
_EXACT = decimal.Context(
    _DIGITS, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[Inexact, InvalidOperation]
)


def search(expression: str, value: Any) -> Any:
    """What the expression finds in JSON whose numbers are ints and Decimals.

    Raises RunError, which the caller should give a place, if it cannot be evaluated exactly.
    """
    try:
        return _compiled(expression)(value)
    except Inexact:
        problem = "its result has no exact decimal form"
    except DecimalException:
        problem = "it orders a value that is not a number"
    except (ValueError, TypeError, ArithmeticError) as error:  # the library's own errors are ValueErrors
        problem = " ".join(str(error).split())
    raise RunError(f"{expression} cannot be evaluated: {problem[:200]}. Change the expression.")


@cache
def leading_path(expression: str, index_limit: int) -> tuple[tuple[str | int, ...], bool]:
    """The keys and indexes that the expression starts with, and whether nothing follows them."""
    from jmespath.parser import Parser

    def follow(node: Any) -> tuple[tuple[str | int, ...], bool]:
        kind = node["type"]
        if kind == "field" or (kind == "index" and 0 <= node["value"] < index_limit):
            return (node["value"],), True
        if kind in ("identity", "current"):
            return (), True
        if kind in ("subexpression", "index_expression", "pipe"):
            steps: tuple[str | int, ...] = ()
            for further, is_complete in map(follow, node["children"]):
                steps += further
                if not is_complete:
                    return steps, False
            return steps, True
        operands = [
            child for child in node["children"] if isinstance(child, dict) and child["type"] != "expref"
        ]
        return follow(operands[0])[0] if operands and not kind.startswith("multi_select") else (), False

    return follow(Parser().parse(expression).parsed)


def extend_path(path: str, step: str | int) -> str:
    """The JMESPath to a key or an index under `path`."""
    if isinstance(step, int):
        return f"{path}[{step}]"
    key = step if step.isascii() and step.isidentifier() else json.dumps(step)
    return f"{path}.{key}" if path else key


def _other_json(value: Any, levels: float) -> str:
    if isinstance(value, Decimal):
        return str(value)
    return json.dumps(value.isoformat() if isinstance(value, date) else value)


def to_json(
    value: Any,
    quote: Callable[[str], str] = encode_basestring_ascii,
    other: Callable[[Any, float], str] = _other_json,
    levels: float = math.inf,
) -> str:
    """Compact JSON, which json.dumps cannot give, as it has no way to write a Decimal as an exact number.

    `other` writes a value that JSON has no type for. Nesting deeper than `levels` raises RecursionError.
    """
    if isinstance(value, str):
        return quote(value)
    if levels < 1:
        raise RecursionError
    if type(value) is int or (type(value) is Decimal and value.is_finite()):
        return str(value)
    if value is None or type(value) is bool:
        return "null" if value is None else "true" if value else "false"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join([to_json(item, quote, other, levels - 1) for item in value]) + "]"
    if isinstance(value, (dict, Mapping)):
        pairs = [f"{quote(str(k))}:{to_json(v, quote, other, levels - 1)}" for k, v in value.items()]
        return "{" + ",".join(pairs) + "}"
    return other(value, levels)


@cache
def _compiled(expression: str) -> Callable[[Any], Any]:
    from jmespath.lexer import Lexer
    from jmespath.parser import Parser
    from jmespath.visitor import Options, TreeInterpreter

    # The parser's cache is shared with other users of the library, so its tree is copied and not changed.
    tokens: Any = Lexer().tokenize(expression)
    literals = (_literal(expression, token) for token in tokens if token["type"] == "literal")
    tree = _with_literals(Parser().parse(expression).parsed, literals)
    return partial(TreeInterpreter(Options(custom_functions=_functions())).visit, tree)


def _literal(expression: str, token: dict[str, Any]) -> Any:
    """Parses a literal again from the expression's text, since the library's float has lost digits."""
    if isinstance(token["value"], str):
        return token["value"]
    return DECODER.raw_decode(expression[token["start"] + 1 :].replace("\\`", "`").lstrip())[0]


def _with_literals(node: Any, literals: Iterator[Any]) -> Any:
    if not isinstance(node, dict):  # a slice's bound
        return node
    if node["type"] == "literal":
        return node | {"value": next(literals)}
    children = list(node["children"])
    # A filter lists its condition last, though it is written before the projection.
    for index in (0, 2, 1) if node["type"] == "filter_projection" else range(len(children)):
        children[index] = _with_literals(children[index], literals)
    return node | {"children": children}


def _to_number(value: Any) -> int | Decimal | None:
    if isinstance(value, str):
        try:
            value = Decimal(value)
        except DecimalException:
            return None
        return value if value.is_finite() else None
    return value if type(value) in (int, Decimal) else None


def _whole(rounding: Callable[[Any], int], number: int | Decimal) -> int | Decimal:
    """A number such as 1e999999 is whole already, and would take minutes to write out."""
    return number if isinstance(number, Decimal) and number == number.to_integral() else rounding(number)


_REPLACED: dict[str, Callable[[Any], Any]] = {
    "avg": lambda numbers: sum(numbers, Decimal()) / len(numbers) if numbers else None,
    "ceil": partial(_whole, math.ceil),
    "floor": partial(_whole, math.floor),
    "to_number": _to_number,
    "to_string": lambda value: value if isinstance(value, str) else to_json(value),
}


def _functions() -> Any:
    from jmespath.functions import Functions

    class ExactFunctions(Functions):
        def call_function(self, function_name: str, resolved_args: Any) -> Any:
            # The library checks arguments by their type's name, so it gets floats in place of Decimals to check.
            stand_ins = [_stand_in(argument) for argument in resolved_args]
            spec = self.FUNCTION_TABLE.get(function_name)
            if spec is None or function_name == "type":
                return super().call_function(function_name, stand_ins)
            self._validate_arguments(stand_ins, spec["signature"], function_name)  # type: ignore[attr-defined]
            with decimal.localcontext(_EXACT):
                return _REPLACED.get(function_name, partial(spec["function"], self))(*resolved_args)

        def _convert_to_jmespath_type(self, pyobject: str) -> Any:
            return super()._convert_to_jmespath_type(pyobject.replace("Decimal", "float"))  # type: ignore[misc]

    return ExactFunctions()


def _stand_in(value: Any) -> Any:
    if isinstance(value, list):
        return [float(item) if isinstance(item, Decimal) else item for item in value]
    return float(value) if isinstance(value, Decimal) else value
