"""Array types, and the one place where users' numbers become float64."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from romcert.errors import InvalidInput

Floats: TypeAlias = NDArray[np.float64]
Vector: TypeAlias = Floats
Matrix: TypeAlias = Floats
Indices: TypeAlias = NDArray[np.int64]
Parameters: TypeAlias = Mapping[str, float]

NO_PARAMETERS: Parameters = MappingProxyType({})
EPS = float(np.finfo(np.float64).eps)


def real(value: object, name: str) -> Floats:
    """`value` as a float64 array, without a copy if it is one."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise InvalidInput(f"{name} has rows of different lengths.") from None
    if array.dtype.kind not in "fiub":
        found = "complex numbers" if array.dtype.kind == "c" else "text or other values"
        raise InvalidInput(f"{name} must hold real numbers only, but holds {found}.")
    return array.astype(np.float64, copy=False)


def finite(value: object, name: str) -> Floats:
    """`value` as a float64 array with no NaN or infinity."""
    array = real(value, name)
    good = np.isfinite(array)
    if not good.all():
        index = [int(i) for i in np.unravel_index(np.argmin(good), array.shape)]
        found = "NaN" if np.isnan(array[tuple(index)]) else "an infinite value"
        raise InvalidInput(f"{name} holds {found} at index {index}.")
    return array


def shaped(value: object, name: str, *shape: int | str) -> Floats:
    """`value` as a finite array of this shape. A word stands for any length."""
    array = finite(value, name)

    def fits(actual: tuple[int, ...]) -> bool:
        return len(actual) == len(shape) and all(
            isinstance(wanted, str) or wanted == length
            for wanted, length in zip(shape, actual, strict=True)
        )

    if not fits(array.shape):
        expected = ", ".join(map(str, shape)) + ("," if len(shape) == 1 else "")
        hint = " Transpose it?" if fits(array.shape[::-1]) else ""
        raise InvalidInput(f"{name} has shape {array.shape}; expected ({expected}).{hint}")
    return array


def as_signal(value: object, name: str, input_size: int) -> Matrix:
    """An input signal as (K, p). A single input may be given as (K,)."""
    array = real(value, name)
    if array.ndim == 1 and input_size == 1:
        array = array[:, None]
    return shaped(array, name, "steps", input_size)


def read_only(values: Floats) -> Floats:
    """Itself if it is so, or else a view: its owner may still write."""
    if (values := np.asarray(values)).flags.writeable:
        values = values.view()
        values.flags.writeable = False
    return values
