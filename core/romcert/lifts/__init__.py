"""Lifting maps: changes of variables in which a solver's dynamics are closer to polynomial."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from romcert.errors import InvalidInput
from romcert.lifts.base import Lift, Verification
from romcert.lifts.builtin import Euler, Polynomial, Quadratic
from romcert.lifts.foreign import ColumnMajor
from romcert.lifts.formulas import Formulas

__all__ = [
    "ColumnMajor",
    "Euler",
    "Formulas",
    "Lift",
    "Polynomial",
    "Quadratic",
    "Verification",
    "as_lift",
    "from_tree",
]

_KINDS: dict[str, type[Lift]] = {
    "quadratic": Quadratic,
    "polynomial": Polynomial,
    "euler": Euler,
    "formulas": Formulas,
}


def from_tree(tree: object) -> Lift:
    """The lift that a table describes: its `kind`, formulas by default, and that kind's options."""
    if not isinstance(tree, Mapping):
        raise InvalidInput(f"A lift is described by a table, not by a {type(tree).__name__}.")
    options = dict(tree)
    kind = options.pop("kind", "formulas")
    if not isinstance(kind, str) or kind not in _KINDS:
        raise InvalidInput(f"There is no lift {kind!r:.80}. Choose from: {', '.join(_KINDS)}.")
    known = signature(_KINDS[kind]).parameters
    if unknown := [name for name in options if name not in known]:
        raise InvalidInput(f"The {kind} lift has no option {unknown[0]!r:.80}.")
    if missing := [n for n, p in known.items() if p.default is p.empty and n not in options]:
        raise InvalidInput(f"The {kind} lift needs `{missing[0]}`.")
    return _KINDS[kind](**options)


def as_lift(value: Any) -> Lift:
    """A lift from its name, its table, or an object with column-major `lift` and `unlift`."""
    if isinstance(value, Lift):
        return value
    if isinstance(value, str):
        return from_tree({"kind": value})
    if callable(getattr(value, "lift", None)) and callable(getattr(value, "unlift", None)):
        return ColumnMajor(value)
    if isinstance(value, Mapping):
        return from_tree(value)
    raise InvalidInput(
        f"A lift is a name, a table, or an object with `lift` and `unlift`; "
        f"this {type(value).__name__} is none of those."
    )
