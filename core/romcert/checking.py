"""A solver's answers as finite arrays of the right shape, or a `SolverError` that says why."""

import mmap
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romcert.arrays import Floats, Matrix, shaped
from romcert.errors import InvalidInput, SolverError
from romcert.scratch import bands


def checked_answer(answer: object, *shape: int, name: str = "The solver's answer") -> Floats:
    try:
        return shaped(answer, name, *shape)
    except InvalidInput as error:
        raise SolverError(str(error)) from None


def checked_states(states: NDArray[Any], first: int) -> Matrix:
    """Those of a run from this one on."""
    name = "The solver's answer" + f" from state {first} on" * bool(first)
    return checked_answer(states, *states.shape, name=name)


def checked_run(answer: Any, rows: int, size: int) -> Iterator[Matrix]:
    """A few states at a time, of an array or of an iterator over states and blocks of them."""
    if not isinstance(answer, Iterator):
        fits = isinstance(answer, np.ndarray) and answer.shape == (rows, size)
        answer = iter([answer if fits else checked_answer(answer, rows, size)])
    done = 0
    with closing(answer) if isinstance(answer, Generator) else nullcontext():
        for given in answer:
            block = np.atleast_2d(given)
            if block.shape[1:] != (size,):
                raise SolverError(
                    f"After {done} states, the solver gave an array of shape {np.shape(given)}; "
                    f"expected ({size},) or (states, {size})."
                )
            if done + len(block) > rows:
                raise SolverError(f"The solver gave more than the {rows} states of this run.")
            for band in bands(block):
                yield checked_states(band, done)
                done += len(band)
                _unmap(given)
    if done < rows:
        raise SolverError(f"The solver gave {done} states; expected {rows}.")


def _unmap(array: object) -> None:
    """Pages of a mapped file count as our memory until they are given back. The file has them."""
    shared = False
    while isinstance(array, np.ndarray):
        shared, array = isinstance(array, np.memmap) and array.mode != "c", array.base
    if sys.platform != "win32" and shared and isinstance(array, mmap.mmap):
        array.madvise(mmap.MADV_DONTNEED)
