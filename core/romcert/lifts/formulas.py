"""A lift written as arithmetic formulas over named fields, which a file can hold safely."""

import keyword
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from romcert import limits
from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.lifts.base import Lift
from romcert.lifts.expressions import Expression, evaluate, names_in, parse

MOST_NAMES = 100
"""In one table. Each formula is evaluated at every step, and a request may hold any."""


class Formulas(Lift):
    """`lift` gives each lifted variable from the `fields`, and `unlift` each field from those.

    `fields` maps names to sizes, in the order of the state. Formulas act entry by entry, so the
    fields in one formula have the same size, or size 1.
    """

    def __init__(
        self,
        fields: Mapping[str, int],
        lift: Mapping[str, str],
        unlift: Mapping[str, str],
        constants: Mapping[str, float] | None = None,
    ) -> None:
        self._fields = _table(fields, "fields", int, "sizes")
        self._lift_text = _table(lift, "lift", str, "formulas")
        self._unlift_text = _table(unlift, "unlift", str, "formulas")
        self._constants = _table(constants or {}, "constants", int | float, "numbers")
        self._check_names()
        self._lift = _parsed(self._lift_text, self._fields, self._constants)
        self._variables = _sizes(self._lift, self._fields)
        in_state_order = {name: self._unlift_text[name] for name in self._fields}
        self._unlift = _parsed(in_state_order, self._variables, self._constants)
        for name, size in _sizes(self._unlift, self._variables).items():
            if size != self._fields[name]:
                raise InvalidInput(
                    f"`unlift` gives {name!r} {size} entries, but it has {self._fields[name]}."
                )

    @property
    def name(self) -> str:
        return f"({', '.join(self._fields)}) to ({', '.join(self._variables)})"

    def variables(self, state_size: int) -> dict[str, int]:
        if (covered := sum(self._fields.values())) != state_size:
            raise InvalidInput(
                f"The lift's fields cover {covered} entries, but the state has {state_size}."
            )
        return dict(self._variables)

    def lift(self, states: Floats) -> Floats:
        return _values(self._lift, _split(states, self._fields))

    def unlift(self, lifted: Floats) -> Floats:
        return _values(self._unlift, _split(lifted, self._variables))

    @np.errstate(all="ignore")
    def lift_ddts(self, states: Floats, ddts: Floats) -> Floats:
        values, rates = _split(states, self._fields), _split(ddts, self._fields)
        return np.concatenate([evaluate(e, values, rates)[1] for e in self._lift.values()], -1)

    def to_tree(self) -> Tree:
        # Order matters in these two, and other programs may reorder the keys of a JSON object.
        return {
            "kind": "formulas",
            "fields": [list(pair) for pair in self._fields.items()],
            "lift": [list(pair) for pair in self._lift_text.items()],
            "unlift": dict(self._unlift_text),
            "constants": dict(self._constants),
        }

    def _check_names(self) -> None:
        if not self._fields or not self._lift_text:
            raise InvalidInput("Formulas need at least one field and one lifted variable.")
        if min(self._fields.values()) < 1:
            raise InvalidInput("Every field of a lift needs a positive size.")
        if self._unlift_text.keys() != self._fields.keys():
            raise InvalidInput(
                f"`unlift` needs one formula for each field ({', '.join(self._fields)}), "
                f"but has formulas for: {', '.join(self._unlift_text) or 'none'}."
            )
        if clash := self._constants.keys() & {*self._fields, *self._lift_text}:
            raise InvalidInput(f"{min(clash)!r} names both a constant and a variable.")
        if not all(abs(value) < 1e308 for value in self._constants.values()):
            raise InvalidInput("The constants of a lift must be finite.")


def _table(given: Any, what: str, kind: Any, kind_name: str) -> dict[str, Any]:
    """A mapping, or a list of pairs, from names that formulas can use to values of one kind."""
    wrong = InvalidInput(f"The lift's `{what}` must map different names to {kind_name}.")
    try:
        table = dict(given)
        repeated = len(table) < len(given)
    except (TypeError, ValueError):
        raise wrong from None
    limits.within(MOST_NAMES, len(table), f"The number of names in the lift's `{what}`")
    if repeated or any(isinstance(v, bool) or not isinstance(v, kind) for v in table.values()):
        raise wrong
    for name in table:
        plain = isinstance(name, str) and name == unicodedata.normalize("NFKC", name)
        if not plain or not name.isidentifier() or keyword.iskeyword(name):
            raise InvalidInput(
                f"{name!r:.80} in the lift's `{what}` cannot be used in a formula. Names are "
                "letters, digits and _, and not reserved words such as `lambda` or `in`."
            )
    return table


def _parsed(
    texts: Mapping[str, str], sizes: Mapping[str, int], constants: Mapping[str, float]
) -> dict[str, Expression]:
    return {name: parse(text, sizes, constants) for name, text in texts.items()}


def _sizes(expressions: Mapping[str, Expression], sizes: Mapping[str, int]) -> dict[str, int]:
    results = {}
    for name, expression in expressions.items():
        used = {field: sizes[field] for field in sorted(names_in(expression))}
        if not used:
            raise InvalidInput(f"The formula for {name!r} uses none of {', '.join(sizes)}.")
        if len(set(used.values()) - {1}) > 1:
            raise InvalidInput(f"The formula for {name!r} mixes different sizes: {used}.")
        results[name] = max(used.values())
    return results


def _split(rows: Floats, sizes: Mapping[str, int]) -> dict[str, Floats]:
    ends = np.cumsum([*sizes.values()])
    return dict(zip(sizes, np.split(rows, ends[:-1], axis=-1), strict=True))


@np.errstate(all="ignore")
def _values(expressions: Mapping[str, Expression], values: Mapping[str, Floats]) -> Floats:
    return np.concatenate([evaluate(e, values, {})[0] for e in expressions.values()], axis=-1)
