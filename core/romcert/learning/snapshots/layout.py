"""From a run as it was stored to one flat state in each row."""

from collections.abc import Collection
from math import prod

import numpy as np

from romcert.arrays import Floats, Matrix
from romcert.errors import InvalidInput
from romcert.linalg import least_squares, lengths
from romcert.series import FEWEST_ROWS, even_step, excerpt, flows
from romcert.spec.values import Trajectory

SAY_WHICH = 'Say which axis is time, as in {"states": X, "time_axis": 1}, or 0 for rows.'


def laid_out(run: Trajectory, name: str, sizes: Collection[int]) -> Trajectory:
    """`sizes` are those that a state may have, if any are known.

    Its `time_axis` is then 0 if anything shows that the rows are times, and otherwise None.
    """
    if not run.states.ndim or not run.states.size:
        raise InvalidInput("Each snapshot array needs one row for each step: (steps + 1, N).")
    if run.derivatives is not None and run.derivatives.shape != run.states.shape:
        shapes = f"{run.derivatives.shape}, but its states have {run.states.shape}"
        raise InvalidInput(f"The derivatives of {name} have shape {shapes}.")
    axis = _time_axis(run, sizes)
    states = _flat(run.states, axis)
    if axis is None and run.states.ndim > 2 and not flows(states):
        raise InvalidInput(
            f"{name} has shape {run.states.shape}, and its first axis does not look like time. "
            f"If it holds several runs, give each on its own. {SAY_WHICH}"
        )
    if run.times is not None and len(run.times) != len(states):
        raise InvalidInput(f"{name} has {len(states)} states, but {len(run.times)} times.")
    if run.times is None and run.time_axis is None and states.shape[1] not in sizes:
        _refuse_a_time_column(states, name)
    inputs = run.inputs
    if inputs is not None and inputs.ndim == 2 and not _covers(len(inputs), len(states)):
        inputs = inputs.T if _covers(inputs.shape[1], len(states)) else inputs
    derivatives = None if run.derivatives is None else _flat(run.derivatives, axis)
    arrays = {"states": states, "inputs": inputs, "derivatives": derivatives}
    return run.model_copy(update=arrays | {"time_axis": None if axis is None else 0})


def refuse_if_transposed(run: Trajectory, name: str, *, predicted: bool) -> None:
    """If its columns follow from one another, and its rows do not.

    That a model has `predicted` the rows makes this less likely, but a polynomial can also follow
    a smooth profile in space.
    """
    states = run.states
    if run.time_axis is not None:
        return
    jumpy = not flows(states) and flows(states.T) and states.shape[1] > 4 * len(states)
    # Where both axes follow a law, as in a wave, the two shares are within a factor of ten. And
    # rows that an affine law explains to a hundredth need no other explanation.
    factor, least = (1000, 0.01) if predicted else (30, 0)
    columns_follow = _unexplained(states) > max(least, factor * _unexplained(states.T))
    if (jumpy and not predicted) or columns_follow:
        raise InvalidInput(
            f"{name} has shape {states.shape}, and its columns look more like steps in time than "
            f"its rows do. Is it transposed? {SAY_WHICH}"
        )


def _time_axis(run: Trajectory, sizes: Collection[int]) -> int | None:
    """The first or the last, by the lengths of all that goes with the states."""
    shape = run.states.shape
    if run.time_axis is not None or len(shape) == 1:
        return -1 if run.time_axis else 0

    def fits(axis: int) -> bool:
        lengths = [shape[axis]] if run.inputs is None else run.inputs.shape
        return (
            (run.times is None or len(run.times) == shape[axis])
            and any(_covers(length, shape[axis]) for length in lengths)
            and (not sizes or prod(shape) // shape[axis] in sizes)
        )

    axes = [axis for axis in (0, -1) if fits(axis)]
    if len(axes) == 2 and run.inputs is not None:
        # The few inputs of a few states can pass for a run of a few steps.
        axes = [axis for axis in axes if shape[axis] >= FEWEST_ROWS]
    return axes[0] if len(axes) == 1 else None


def _covers(inputs: int, states: int) -> bool:
    """There is an input for each step, or for each state."""
    return 0 <= states - inputs <= 1


def _flat(array: Floats, axis: int | None) -> Matrix:
    rows = array.transpose(-1, *range(array.ndim - 1)) if axis else array
    return rows if rows.ndim == 2 else rows.reshape(len(rows), -1)


def _refuse_a_time_column(states: Matrix, name: str) -> None:
    if len(states) < FEWEST_ROWS or states.shape[1] < 2:
        return
    rows = np.nan_to_num(states[:2000, [0, states.shape[1] // 2, -1]])
    first, middle, last = (even_step(column) is not None for column in rows.T)
    # If all rise evenly, they are the states of a steady drift.
    if (first or last) and not (first and middle and last):
        raise InvalidInput(
            f"The {'first' if first else 'last'} column of {name} rises evenly, like a time. "
            'If it is one, head it "time" in a table, or give it apart as `times`. If it is a '
            'state, say so with {"states": X, "time_axis": 0}.'
        )


def _unexplained(states: Matrix) -> float:
    """The typical share of every other change that an affine law for the remaining ones misses."""
    if len(states) < FEWEST_ROWS:
        return 1.0
    rows = excerpt(states)
    modes, values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    # Twenty modes resolve smooth data, each needs a few rows, and below 10⁻⁶ lie printed digits.
    rank = min(20, len(rows) // 4, int((values > 1e-6 * values[0]).sum()))
    known, changes = np.column_stack([np.ones(len(rows)), modes[:, :rank]]), np.diff(rows, axis=0)
    missed = changes[1::2] - known[1:-1:2] @ least_squares(known[:-1:2], changes[::2])
    # The median passes over a sudden start, which no law for the other steps predicts.
    moving = (sizes := lengths(changes[1::2])) > 0
    return (
        min(1.0, float(np.median(lengths(missed)[moving] / sizes[moving]))) if moving.any() else 1.0
    )
