"""Typed access to the tree of a model file, which nobody has vouched for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from romcert.arrays import Floats, Indices, real, shaped
from romcert.errors import InvalidInput

T = TypeVar("T")


@dataclass(frozen=True)
class Reader:
    """Each method returns a checked value, or raises an error that names its place."""

    tree: Any
    path: str = ""

    def has(self, key: str) -> bool:
        return isinstance(self.tree, dict) and self.tree.get(key) is not None

    def value(self, key: str, kind: type[T]) -> T:
        found = self._entry(key)
        if not isinstance(found, kind):
            raise self.fault(key, f"must be a {kind.__name__}, not a {type(found).__name__}")
        return found

    def choice(self, key: str, options: Mapping[str, T], default: str = "") -> T:
        if (name := self.value(key, str) if self.has(key) else default) not in options:
            raise self.fault(key, f"must be one of {', '.join(options)}")
        return options[name]

    def texts(self, key: str) -> list[str]:
        """Empty if it is missing."""
        return [str(each) for each in self.value(key, list)] if self.has(key) else []

    def table(self, key: str) -> "Reader":
        return Reader(self.value(key, dict), f"{self.path}{key}.")

    def tables(self, key: str) -> list["Reader"]:
        entries = enumerate(self.value(key, list))
        return [Reader(entry, f"{self.path}{key}.{index}.") for index, entry in entries]

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float:
        return float(self.array(key, low=low, high=high))

    def count(self, key: str, low: int, high: int) -> int:
        return int(self.indices(key, low=low, high=high))

    def array(
        self, key: str, *shape: int | str, low: float = -math.inf, high: float = math.inf
    ) -> Floats:
        found = real(self._entry(key), self.path + key)
        empty = [0 if isinstance(length, str) else length for length in shape]
        if found.shape == (0,) and 0 in empty:  # JSON cannot tell one empty shape from another
            found = found.reshape(empty)
        found = shaped(found, self.path + key, *shape)
        if found.size and not low <= found.min() <= found.max() <= high:
            raise self.fault(key, f"must lie in [{low:g}, {high:g}]")
        return found

    def indices(self, key: str, *shape: int | str, low: int = 0, high: int) -> Indices:
        found = self.array(key, *shape, low=low, high=high)
        if (found != np.floor(found)).any():
            raise self.fault(key, "must hold whole numbers")
        return found.astype(np.int64)

    def fault(self, key: str, problem: str) -> InvalidInput:
        return InvalidInput(f"{self.path}{key} {problem}.")

    def _entry(self, key: str) -> Any:
        if not self.has(key):
            raise self.fault(key, "is missing")
        return self.tree[key]
