"""A linear model that follows measured step responses: the richer model of the certificate.

The future of a response, seen from one of its steps, is a linear function of the state at that
step. So the SVD of such futures gives a state, and a regression gives its step (Ho and Kalman).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.affine.stability import clipped
from romcert.learning.bases import StreamingPod
from romcert.learning.responses.measured import DOUBTS, Responses
from romcert.linalg import least_squares, lengths, spectral_radius, triangle
from romcert.model.dynamics import Operators

LARGEST = 400
"""The order. Beyond it the fit takes minutes, and the bound costs more than many solvers."""
WINDOW = 600
"""Values in one future: enough above `LARGEST` to tell a state from the noise."""
FINEST = 1e-12
"""Of an entry's motion. An SVD resolves little more, and no bound needs it."""
CLOSE_ENOUGH = 1.1
"""Times the least misfit of any order. A higher order than that mostly follows the noise."""


@dataclass(frozen=True, eq=False)
class Realisation:
    """`operators` take each step's height as an input, and give `reference + basis y`."""

    operators: Operators
    basis: Matrix
    """(entries, m)."""
    misfit: Vector
    """For each entry, the Euclidean norm of its error over all responses."""

    @cached_property
    def order(self) -> int:
        return self.operators.rank


def realise(responses: Responses, noise: Vector) -> Realisation:
    # Each entry in units of its own noise, so that physical units play no part. Entries ten
    # decades below the largest are the leading edge of a front, and need no such care. A misfit
    # counts for every sample and input change, so it must lie far below the noise of a run.
    motion = responses.motion
    scales = responses.rounding + noise / 1e4 + FINEST * (motion + 1e-10 * motion.max()) + 1e-300
    pod = StreamingPod(len(scales), LARGEST)
    for channel in responses.channels:
        pod.add(channel / scales)
    rows = sum(map(len, responses.channels))
    modes = pod.modes[: _above_noise(pod.values, rows, len(scales))]
    if not len(modes):  # nothing moves
        modes = np.eye(1, len(scales))
    compressed = [channel / scales @ modes.T for channel in responses.channels]

    # Long futures reveal hidden states. Short ones leave more steps to fit, which a wave needs.
    tried, length = list[tuple[float, bool, Operators]](), min(map(len, compressed))
    for span in (length // 3, 2):
        tried += filter(None, (_scored(each, compressed) for each in _candidates(compressed, span)))
        if min(misfit for misfit, *_ in tried) <= DOUBTS * (rows * len(modes)) ** 0.5:
            break
    # A spurious growing mode can fit as well within the horizon, but is no model of the solver.
    least = min(misfit * (10 if grows else 1) for misfit, grows, _ in tried)
    enough = CLOSE_ENOUGH * least
    operators = next(
        each for misfit, grows, each in tried if misfit * (10 if grows else 1) <= enough
    )

    states, measured = _states(operators, responses.channels), np.vstack(responses.channels)
    basis = _fit(states, measured)
    squares = ((measured - states @ basis) ** 2).sum(axis=0)
    beyond_noise = np.maximum(squares - len(measured) * responses.deviation**2, 0)
    return Realisation(operators, basis.T, np.sqrt(beyond_noise) + DOUBTS * responses.deviation)


def _candidates(channels: list[Matrix], span: int) -> list[Operators]:
    """From futures of `span` steps: of rising order, each also inside the unit circle."""
    length, width = min(map(len, channels)), channels[0].shape[1]
    # Far-apart times tell slow modes apart, and neighbouring ones fast modes.
    count = max(4, WINDOW // width)
    offsets = np.unique(
        [
            *np.geomspace(1, max(span, 1), count).astype(int) - 1,
            *range(min(count // 2, span)),
        ]
    )
    futures = [
        np.hstack([channel[at : at + length - offsets[-1]] - channel[at] for at in offsets])
        for channel in channels
    ]
    _, values, turn = np.linalg.svd(triangle(np.vstack(futures)), full_matrices=False)
    top = _above_noise(values, len(futures) * len(futures[0]), len(turn.T))
    states = [each @ turn[:top].T / (values[:top] + 1e-300) for each in futures]
    steps = np.repeat(np.eye(len(states)), len(states[0]) - 1, axis=0)
    before, after = (np.vstack([each[rows] for each in states]) for rows in (np.s_[:-1], np.s_[1:]))
    # With the steps first, the leading blocks of one triangle hold the regression of every order.
    factor, known = triangle(np.hstack([steps, before, after - before])), len(states)

    found = []
    for order in np.unique(np.geomspace(1, top, 20).round().astype(int)):
        size = known + order
        change = least_squares(factor[:size, :size], factor[:size, known + top :][:, :order]).T
        operators = Operators.affine(
            np.eye(order) + change[:, known:], change[:, 1:known], change[:, 0]
        )
        found += [clipped(operators, 1.0)] * _grows(operators) + [operators]
    return found


def _above_noise(values: Vector, rows: int, columns: int) -> int:
    """Singular values, of a matrix in units of its rounding. A few of the noise's do no harm."""
    return int(np.clip((values > (rows**0.5 + columns**0.5) / 2).sum(), 1, LARGEST))


def _scored(operators: Operators, channels: list[Matrix]) -> tuple[float, bool, Operators] | None:
    try:
        states, measured = _states(operators, channels), np.vstack(channels)
    except Diverged:
        return None
    if not np.abs(states).max() < 1e100:
        return None
    misfit = float(np.linalg.norm(measured - states @ _fit(states, measured)))
    return misfit, _grows(operators), operators


def _grows(operators: Operators) -> bool:
    """By more than the error of an eigenvalue that is 1, as that of an insulated body is."""
    return spectral_radius(operators.linear) > 1 + 1e-9


def _states(operators: Operators, channels: list[Matrix]) -> Matrix:
    """Those of the model's own step responses, stacked as the measured ones are."""
    heights = np.column_stack([operators.constant, operators.input])
    stepped = Operators.affine(operators.linear, heights, 0 * operators.constant)
    runs = zip(np.eye(len(channels)), channels, strict=True)
    start = np.zeros(operators.rank)
    return np.vstack(
        [stepped.simulate(start, np.tile(one, (len(each) - 1, 1))) for one, each in runs]
    )


def _fit(states: Matrix, measured: Matrix) -> Matrix:
    sizes = lengths(states.T) + 1e-300
    return np.asarray(least_squares(states / sizes, measured) / sizes[:, None])
