"""A linear model that follows measured step responses: the richer model of the certificate.

The future of a response, seen from one of its steps, is a linear function of the state at that
step. So the SVD of such futures gives a state, and a regression gives its step (Ho and Kalman).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romcert.arrays import EPS, Indices, Matrix, Vector
from romcert.errors import Diverged
from romcert.learning.affine.stability import clipped
from romcert.learning.bases import StreamingPod
from romcert.learning.responses.measured import DOUBTS, Measured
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
BASIS_VALUES, SMALLEST_LIMIT = 2**27, 32
"""The order of a huge state is held to a basis of 1 GiB, but never below what diffusion needs."""
GUIDES = 2048
"""Entries from which the dynamics are found: five for each order, since neighbours move alike."""
FURTHER_GUIDES, ROUNDS = 512, 4
"""Entries that the fit follows worse than its guides join them, so many at a time."""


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


def realise(responses: Measured, noise: Vector, outputs: int = 0) -> Realisation:
    """The last `outputs` entries are outputs. Some entries guide the fit, and all measure it."""
    # Each entry in units of its own noise, so that physical units play no part. Entries ten
    # decades below the largest are the leading edge of a front, and need no such care. A misfit
    # counts for every sample and input change, so it must lie far below the noise of a run.
    motion = responses.motion
    scales = responses.rounding + noise / 1e4 + FINEST * (motion + 1e-10 * motion.max()) + 1e-300
    size = len(scales) - outputs
    most = min(LARGEST, max(BASIS_VALUES // size, SMALLEST_LIMIT))
    drawn = np.random.default_rng(0).choice(size, min(size, GUIDES), replace=False)
    guides = np.union1d(drawn, np.arange(size, len(scales)))

    def guided_by(guides: Indices) -> Realisation:
        channels = [each / scales[guides] for each in responses.of(guides).channels]
        return _fitted(responses, _dynamics(channels, most), channels)

    for _ in range(ROUNDS - 1):
        found = guided_by(guides)
        if not len(further := _neglected(found.misfit / scales, guides)):
            return found
        guides = np.union1d(guides, further)
        del found  # its basis is the largest array of the job
    return guided_by(guides)


def _neglected(misfit: Vector, guides: Indices) -> Indices:
    """The worst entries, and the worst of each stretch, lest one hot spot take all places.

    `misfit` is in units of the noise, which alone accounts for up to `DOUBTS`.
    """
    poor = np.flatnonzero(misfit > 2 * max(DOUBTS, np.median(misfit[guides])))
    poor = np.setdiff1d(poor, guides)
    if not len(poor) or misfit[poor].max() <= 2 * misfit[guides].max():
        return poor[:0]
    stretches = np.array_split(poor, min(len(poor), FURTHER_GUIDES // 2))
    worst = poor[np.argsort(misfit[poor])[-FURTHER_GUIDES // 2 :]]
    return np.union1d(worst, [each[misfit[each].argmax()] for each in stretches])


def _dynamics(channels: list[Matrix], most: int) -> Operators:
    """Of order `most` or less, from responses in units of their noise."""
    rows, width = sum(map(len, channels)), channels[0].shape[1]
    pod = StreamingPod(width, LARGEST)
    for channel in channels:
        pod.add(channel)
    modes = pod.modes[: _above_noise(pod.values, rows, width)]
    if not len(modes):  # nothing moves
        modes = np.eye(1, width)
    compressed = [channel @ modes.T for channel in channels]

    # Long futures reveal hidden states. Short ones leave more steps to fit, which a wave needs.
    tried, length = list[tuple[float, bool, Operators]](), min(map(len, compressed))
    for span in (length // 3, 2):
        candidates = _candidates(compressed, span, most)
        tried += filter(None, (_scored(each, compressed) for each in candidates))
        if min(misfit for misfit, *_ in tried) <= DOUBTS * (rows * len(modes)) ** 0.5:
            break
    # A spurious growing mode can fit as well within the horizon, but is no model of the solver.
    least = min(misfit * (10 if grows else 1) for misfit, grows, _ in tried)
    enough = CLOSE_ENOUGH * least
    return next(each for misfit, grows, each in tried if misfit * (10 if grows else 1) <= enough)


def _fitted(responses: Measured, operators: Operators, channels: list[Matrix]) -> Realisation:
    """Each entry's best mix of the model's states, and what that misses of its responses."""
    fit, count = _Fit(_states(operators, channels)), len(responses.rounding)
    basis, squares = np.empty((count, operators.rank)), np.empty(count)
    for entries, part in responses.parts():
        mixes, squares[entries] = fit(np.vstack(part.channels))
        basis[entries] = mixes.T
    beyond_noise = np.maximum(squares - len(fit.states) * responses.deviation**2, 0)
    return Realisation(operators, basis, np.sqrt(beyond_noise) + DOUBTS * responses.deviation)


def _candidates(channels: list[Matrix], span: int, most: int) -> list[Operators]:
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
    top = min(_above_noise(values, len(futures) * len(futures[0]), len(turn.T)), most)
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
    _, squares = _Fit(states)(measured)
    return float(squares.sum()) ** 0.5, _grows(operators), operators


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


class _Fit:
    """Least squares on these states, factorised once for any number of entries."""

    def __init__(self, states: Matrix) -> None:
        self.states, sizes = states, lengths(states.T) + 1e-300
        left, values, right = np.linalg.svd(states / sizes, full_matrices=False)
        kept = values > EPS * max(states.shape) * values[0]
        # Multiplied out, the two would lose the digits that the small values need.
        self._project, self._mix = left[:, kept].T, right[kept].T / values[kept] / sizes[:, None]

    def __call__(self, measured: Matrix) -> tuple[Matrix, Vector]:
        """The mix for each column, and the sum of the squares that it leaves."""
        mixes = self._mix @ (self._project @ measured)
        left = self.states @ mixes
        left -= measured
        return mixes, np.einsum("ij,ij->j", left, left)
