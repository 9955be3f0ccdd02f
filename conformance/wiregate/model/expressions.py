"""The little language in a table's cells: a subset of Python expressions over its variables."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

Scope = Mapping[str, Any]
Expression = Callable[[Scope], Any]

_ALLOWED = (
    *(ast.Expression, ast.Name, ast.Load, ast.Constant, ast.Tuple, ast.IfExp),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.BinOp, ast.Add, ast.Sub),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
)


def expression(text: str, names: set[str]) -> Expression:
    """An empty cell is true."""
    try:
        tree = ast.parse(text or "True", mode="eval")
    except SyntaxError as error:
        raise ValueError(f"'{text}': {error.msg}") from None
    for node in ast.walk(tree):
        if not isinstance(node, _ALLOWED):
            raise ValueError(f"'{text}': {type(node).__name__} is not allowed in a table")
        if isinstance(node, ast.Name) and node.id not in names:
            raise ValueError(f"'{text}': {node.id} is neither a variable nor a value")
    code = compile(tree, "<table>", "eval")
    return lambda scope: eval(code, {"__builtins__": {}}, scope)


def assignments(text: str, names: set[str]) -> dict[str, Expression]:
    """`a = x; b = b + 1`. Every right side sees the values from before the step."""
    pairs = (part.partition("=") for part in text.split(";") if part.strip())
    return {name.strip(): expression(value.strip(), names) for name, _, value in pairs}
