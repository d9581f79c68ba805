"""A run's states and their bounds, a few steps at a time. In a batch, one run follows the other."""

from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
from numpy.lib.format import write_array_header_1_0

from romcert.arrays import Floats, Matrix
from romcert.model import Run
from romcert.model.details import traced
from romcert.model.outputs import row_chunks


class Blocks(NamedTuple):
    """An array that may not fit in memory, by its rows."""

    shape: tuple[int, ...]
    rows: Iterable[Matrix]

    @classmethod
    def of(cls, array: Floats) -> "Blocks":
        return cls(array.shape, row_chunks(array.reshape(-1, array.shape[-1]), array.shape[-1]))

    def write(self, stream: IO[bytes]) -> None:
        """As `.npy`."""
        header = {"descr": "<f8", "fortran_order": False, "shape": self.shape}
        write_array_header_1_0(stream, header)
        for block in self.rows:
            stream.write(np.ascontiguousarray(block, "<f8").data.cast("B"))

    def between(self, before: list[Floats], after: list[Floats]) -> Iterator[Matrix]:
        """Its rows, with these whole columns on either side."""
        end = 0
        for block in self.rows:
            own = slice(end, end := end + len(block))
            yield np.column_stack([*(c[own] for c in before), block, *(c[own] for c in after)])


def of_states(run: Run) -> Iterator[Matrix]:
    frame = run.model.frame
    return map(frame.expand, row_chunks(run.reduced.reshape(-1, frame.rank), len(frame.basis)))


def of_entry_bounds(run: Run) -> Iterator[Matrix]:
    spread, pieces = traced(run.model, run.details, run.reduced, run.error_bound)
    return (spread(each) for piece in pieces for each in row_chunks(piece, run.model.state_size))
