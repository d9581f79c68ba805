"""A table against the loads at which its solver starts, if those affect a run."""

from collections.abc import Iterator

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.resampling import Driven


def start_note(steps: Matrix, system: Driven) -> str:
    """Of a table that has no row for time 0."""
    others = _other_starts(steps[0], steps, system)
    listed = ", ".join(f"{system.inputs[index].name} = {start:g}" for index, start in others)
    return listed and f"Its rows are the steps. Before them, at time 0, the solver has {listed}."


def require_its_start(first: Vector, steps: Matrix, system: Driven) -> None:
    """A model has no input for time 0, so it would silently answer for another load."""
    for index, start in _other_starts(first, steps, system):
        sudden = system.inputs_at_start[index] is None
        own = f"the {start:g} of its first step" if sudden else f"{start:g}"
        keep = "keep it level over the first step" if sudden else f"start the table at {start:g}"
        deck = f"rise from {first[index]:g}" if sudden else f"start at {first[index]:g}"
        raise InvalidInput(
            f"{system.inputs[index].name} starts at {first[index]:g}, but this solver starts it at "
            f"{own}, and the whole run depends on that. Either {keep}, or let the deck's own load "
            f"{deck} and learn again."
        )


def _other_starts(first: Vector, steps: Matrix, system: Driven) -> Iterator[tuple[int, float]]:
    """Each input that the solver does not start at `first`, and where it starts it."""
    for index, fixed in enumerate(system.inputs_at_start):
        start = steps[0, index] if fixed is None else fixed
        # A deck and a table are typed with six digits or so.
        if abs(first[index] - start) > 1e-6 * max(np.abs(steps[:, index]).max(), abs(start)):
            yield index, start
