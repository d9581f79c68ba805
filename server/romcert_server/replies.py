"""The states in a worker's reply, checked, and a few at a time."""

from collections.abc import Iterator
from typing import IO, cast

import numpy as np
import pydantic_core

from romcert.arrays import Matrix
from romcert.checking import checked_answer, checked_states
from romcert.errors import InvalidInput, SolverError
from romcert.files import npy
from romcert.scratch import band_rows


class Body:
    """The pieces of a body as a file. It holds no more than has arrived, whatever is asked."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, b""

    def read(self, count: int) -> bytes:
        parts, held = [self._rest], len(self._rest)
        while held < count and (piece := next(self._pieces, None)) is not None:
            parts.append(piece)
            held += len(piece)
        cut = len(parts[-1]) - max(held - count, 0)
        parts[-1], self._rest = parts[-1][:cut], parts[-1][cut:]
        return b"".join(parts)


def from_npy(pieces: Iterator[bytes], rows: int, size: int) -> Iterator[Matrix]:
    """Only one in Fortran's order is held whole, since its first state ends with its last."""
    body = Body(pieces)
    shape, fortran, dtype = npy.read_header(cast(IO[bytes], body))
    if shape != (rows, size):
        hint = " Transpose it?" * (shape == (size, rows))
        raise SolverError(f"The solver's answer has shape {shape}; expected {(rows, size)}.{hint}")
    for span in [slice(0, rows)] if fortran else band_rows(rows, size):
        count = span.stop - span.start
        if len(content := body.read(due := count * size * dtype.itemsize)) < due:
            raise InvalidInput(f"A .npy array of shape {shape} is cut short.")
        band = np.frombuffer(content, dtype).reshape((count, size), order="F" if fortran else "C")
        yield checked_states(band, span.start)
    if body.read(1):
        raise InvalidInput("Some stray bytes follow the .npy array.")


def from_json(pieces: Iterator[bytes], rows: int, size: int) -> Iterator[Matrix]:
    content = b"".join(pieces)
    try:
        states = pydantic_core.from_json(content)["states"]
    except (ValueError, LookupError, TypeError) as error:
        raise InvalidInput(str(error)) from None
    yield checked_answer(states, rows, size)
