"""The memory of the compiled loops, and their sums over it.

A loop keeps all that it knows of its runs in a `state`, (runs, regions, size), so that a later
call can go on. Each region holds one vector, and zeros after it, so that its last lane is whole.
"""

import ctypes
import math

import numpy as np

from romcert.arrays import Floats
from romcert.model.dynamics.lanes import WIDTH, Row, load, store, total, zeros
from romcert.model.dynamics.parts import inlined


def aligned_zeros(*shape: int) -> Floats:
    """Starting on a cache line, so that no lane lies across two."""
    memory = np.zeros(math.prod(shape) + 8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # `memory.ctypes` is slower
    return np.ndarray(shape, np.float64, memory, -address % 64)


def padded(values: Floats, multiple: int = WIDTH) -> Floats:
    """With zeros after each row, up to a multiple of this length."""
    *others, length = values.shape
    whole = aligned_zeros(*others, length + -length % multiple)
    whole[..., :length] = values
    return whole


def region_size(*lengths: int) -> int:
    """For vectors of these lengths. A product or a last lane may write past their end."""
    return (max(lengths) // WIDTH + 3) * WIDTH


@inlined
def dot(left: Row, right: Row, size: int) -> float:
    """Of the first entries. One of the two has only zeros after them."""
    sums = zeros(WIDTH)
    for j in range(0, size, WIDTH):
        sums += load(left, j, WIDTH) * load(right, j, WIDTH)
    return float(total(sums))


@inlined
def length(vector: Row, size: int) -> float:
    return math.sqrt(dot(vector, vector, size))


@inlined
def add(vector: Row, change: Row, size: int) -> None:
    for j in range(0, size, WIDTH):
        store(vector, j, load(vector, j, WIDTH) + load(change, j, WIDTH))


@inlined
def subtract(left: Row, right: Row, out: Row, size: int) -> None:
    for j in range(0, size, WIDTH):
        store(out, j, load(left, j, WIDTH) - load(right, j, WIDTH))


@inlined
def copy(source: Row, target: Row, size: int) -> None:
    """So many entries, and no more."""
    whole = size & -WIDTH
    for j in range(0, whole, WIDTH):
        store(target, j, load(source, j, WIDTH))
    for j in range(whole, size):
        target[j] = source[j]


@inlined
def finite(vector: Row, size: int) -> bool:
    probe = 0.0
    for j in range(size):
        probe += 0.0 * vector[j]
    return probe == 0
