"""Arithmetic over named arrays. Text is parsed into a tree of NumPy functions, and never run.

Each node also knows its derivative, so time derivatives follow by the chain rule.
"""

import ast
import math
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from romcert import limits
from romcert.errors import InvalidInput

LONGEST = 2_000
DEEPEST = 100
"""A formula's characters and depth. They keep its parsing within Python's limit of recursion."""

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Operation:
    """A function, and its partial derivative by each argument."""

    apply: Callable[..., Any]
    partials: tuple[Callable[..., Any], ...]


def _unary(apply: Callable[..., Any], derivative: Callable[..., Any]) -> Operation:
    return Operation(apply, (derivative,))


_OPERATORS: dict[type[ast.AST], Operation] = {
    ast.UAdd: _unary(np.positive, lambda x: 1),
    ast.USub: _unary(np.negative, lambda x: -1),
    ast.Add: Operation(np.add, (lambda x, y: 1, lambda x, y: 1)),
    ast.Sub: Operation(np.subtract, (lambda x, y: 1, lambda x, y: -1)),
    ast.Mult: Operation(np.multiply, (lambda x, y: y, lambda x, y: x)),
    ast.Div: Operation(np.divide, (lambda x, y: 1 / y, lambda x, y: -x / y**2)),
    ast.Pow: Operation(np.power, (lambda x, y: y * x ** (y - 1), lambda x, y: x**y * np.log(x))),
}
FUNCTIONS = {
    "abs": _unary(np.abs, np.sign),
    "atan": _unary(np.arctan, lambda x: 1 / (1 + x**2)),
    "cbrt": _unary(np.cbrt, lambda x: 1 / (3 * np.cbrt(x) ** 2)),
    "cos": _unary(np.cos, lambda x: -np.sin(x)),
    "cosh": _unary(np.cosh, np.sinh),
    "exp": _unary(np.exp, np.exp),
    "log": _unary(np.log, lambda x: 1 / x),
    "sin": _unary(np.sin, np.cos),
    "sinh": _unary(np.sinh, np.cosh),
    "sqrt": _unary(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "tan": _unary(np.tan, lambda x: np.cos(x) ** -2),
    "tanh": _unary(np.tanh, lambda x: np.cosh(x) ** -2),
}


@dataclass(frozen=True)
class Applied:
    operation: Operation
    arguments: tuple["Expression", ...]


Expression = Applied | str | np.float64
"""An operation on other expressions, the name of an array, or a number."""


def parse(text: str, names: Collection[str], constants: Mapping[str, float]) -> Expression:
    """The tree of a formula over `names`. Both `^` and `**` raise to a power."""
    limits.within(LONGEST, len(text), "The length of a formula")

    def refuse(reason: str) -> InvalidInput:
        return InvalidInput(f"The formula {text!r} {reason}.")

    def translate(node: ast.AST, depth: int) -> Expression:
        limits.within(DEEPEST, depth, "The depth of a formula")

        def applied(operation: Operation, *children: ast.AST) -> Applied:
            return Applied(operation, tuple(translate(child, depth + 1) for child in children))

        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                if not abs(number) < 1e308:
                    raise refuse("holds a number that is too large")
                return np.float64(number)
            case ast.Name(name) if name in names:
                return name
            case ast.Name(name) if name in constants or name == "pi":
                return np.float64(constants.get(name, math.pi))
            case ast.Name(name):
                raise refuse(f"uses {name!r}, but may use only {', '.join([*names, *constants])}")
            case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                return applied(_OPERATORS[type(operator)], operand)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return applied(_OPERATORS[type(operator)], left, right)
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                return applied(FUNCTIONS[name], argument)
        raise refuse(
            "is not arithmetic. Use numbers with a decimal point, names, + - * / ^, brackets, "
            f"and these functions of one argument: {', '.join(FUNCTIONS)}"
        )

    if "#" in text:
        raise refuse("holds a #, but formulas have no comments")
    try:
        with warnings.catch_warnings(action="ignore"):
            syntax = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval")
    except SyntaxError as error:
        raise refuse(f"cannot be read: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise refuse("cannot be read") from None
    return translate(syntax.body, 1)


def names_in(expression: Expression) -> set[str]:
    if isinstance(expression, Applied):
        return set().union(*map(names_in, expression.arguments))
    return {expression} if isinstance(expression, str) else set()


def evaluate(expression: Expression, values: Values, rates: Values) -> tuple[Any, Any]:
    """The value, and its rate of change: None unless it uses a name that `rates` holds."""
    if isinstance(expression, str):
        return values[expression], rates.get(expression)
    if not isinstance(expression, Applied):
        return expression, None
    operation = expression.operation
    arguments, argument_rates = zip(
        *(evaluate(argument, values, rates) for argument in expression.arguments), strict=True
    )
    # What stands still adds nothing, even where its partial derivative is infinite.
    terms = [
        np.where(rate == 0, 0, partial(*arguments) * rate)
        for partial, rate in zip(operation.partials, argument_rates, strict=True)
        if rate is not None
    ]
    return operation.apply(*arguments), sum(terms) if terms else None
