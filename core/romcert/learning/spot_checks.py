"""Test a prediction by single solver steps from a few of its own states."""

from contextlib import suppress

import numpy as np

from romcert.arrays import Indices, Matrix, Vector
from romcert.errors import SolverError
from romcert.learning.oracle import Oracle
from romcert.model.case import Case
from romcert.model.norm import Norm


def spread_steps(points: Matrix, count: int) -> Indices:
    """`count` ascending steps of a run, whose rows of (reduced state, input) are `points`.

    Half lie evenly in time. Each of the others is the farthest from all chosen before it, so that
    a short excursion is not missed.
    """
    if count >= len(points):
        return np.arange(len(points))
    even = np.linspace(0, len(points) - 1, (count + 1) // 2).round().astype(np.int64)
    deviation = points.std(axis=0)
    standard = (points - points.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    chosen, gaps = np.empty(count, np.int64), np.full(len(points), np.inf)
    for place in range(count):
        chosen[place] = step = even[place] if place < len(even) else gaps.argmax()
        gaps = np.minimum(gaps, np.linalg.norm(standard - standard[step], axis=1))
        gaps[step] = -1  # never again, even if the run stands still
    return np.sort(chosen)


def statistical_defects(oracle: Oracle, case: Case, steps: Indices, norm: Norm) -> Vector:
    """For each k of `steps`: the solver's step from the run's state k, against its state k + 1.

    NaN where the solver rejects the state, which says nothing about the model's step.
    """
    before, after = case.reduced[steps], case.reduced[steps + 1]
    return answered_defects(oracle, case, before, case.inputs[steps], after, norm)


def answered_defects(
    oracle: Oracle, case: Case, before: Matrix, inputs: Matrix, after: Matrix, norm: Norm
) -> Vector:
    """The same for any rows of reduced states `before` and `after` a step of the model."""

    def defects(rows: Indices) -> Vector:
        with np.errstate(all="ignore"):
            states, expected = map(case.model.frame.expand, (before[rows], after[rows]))
        if np.isfinite(states).all():
            with suppress(SolverError):
                answers = oracle.step(states, inputs[rows], case.parameters, test=True)
                return np.nan_to_num(norm(answers - expected), nan=np.inf, posinf=np.inf)
        # A call fails as a whole, so ask for each of its rows alone.
        return np.concatenate([*map(defects, rows[:, None])] if len(rows) > 1 else [[np.nan]])

    rows, size = np.arange(len(before)), oracle.batch_rows
    return np.concatenate([np.empty(0), *(defects(rows[i : i + size]) for i in rows[::size])])
