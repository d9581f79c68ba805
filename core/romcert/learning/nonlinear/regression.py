"""Fit a closure to steps: a stable affine map first, and then Matérn kernels to what it leaves."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, block_diag, cho_factor, cho_solve, cholesky, solve_triangular

from romcert.arrays import Indices, Matrix, Vector
from romcert.learning.polynomial.regression import BLOCK_ROWS
from romcert.linalg import lengths, spectral_radius, triangle
from romcert.model.dynamics import Closure, Operators
from romcert.model.dynamics.monomials import Monomials
from romcert.model.parameters import Parameter

RISES = 10.0 ** np.arange(24)
"""Of the affine part's ridge. The last leaves nothing of the linear map."""
MOST_DIRECTIONS = 80
"""Of the states and their delays, that the kernel sees. Each costs a product for each centre."""
PILOT, NEIGHBOURS = 4, 24
"""A fit with one in so many centres shows where they are needed, by its misfit on so many steps
around each. It passes through a lone step, so the nearest few would show nothing."""


@dataclass(frozen=True)
class Setting:
    """What rollouts on runs left out must choose."""

    lag: int = 0
    steepness: float = 0.625
    """The kernel sees each principal direction of the states with its spread to this power."""
    width: float = 2.0
    """Of the kernel, in spreads of all the steps."""
    input_weight: float = 0.3
    """The spread of an input or parameter, against that of the first direction."""
    ridge: float = 1e-14
    damping: float = 1e-9
    """The affine part's least ridge, times the states' largest variance."""


@dataclass(frozen=True, eq=False)
class Steps:
    """Rows of the variables of `Operators`, and of the change of z that follows each."""

    variables: Matrix
    changes: Matrix
    lag: int
    base_input: Vector
    parameters: tuple[Parameter, ...]

    @property
    def of_states(self) -> Indices:
        """The columns that hold z or its delays."""
        rank, firsts = self.changes.shape[1], np.arange(self.lag + 1)[:, None]
        return np.ravel(firsts * (rank + len(self.base_input)) + np.arange(rank))

    def missed_by(self, affine: Operators) -> Matrix:
        return np.asarray(self.changes - affine.monomials(self.variables) @ affine.coefficients.T)


def fit(steps: Steps, setting: Setting, most_centres: int) -> Closure:
    affine, embedding = _stable_affine(steps, setting.damping), _embedding(steps, setting)
    points, missed = steps.variables @ embedding.T, steps.missed_by(affine)
    needs = roughness(points, missed, most_centres, points)
    centres = points[farthest(points, most_centres, needs)]
    weights = _weights(points, missed, centres, setting.ridge)
    return Closure.of(affine, embedding, centres, weights, steps.base_input)


def roughness(points: Matrix, targets: Matrix, centres: int, at: Matrix) -> Vector:
    """How hard the targets are to fit around each point of `at`, as a share of the hardest."""
    middle = points.mean(axis=0)
    points, at = points - middle, at - middle
    few = points[farthest(points, -(-centres // PILOT), np.ones(len(points)))]
    weights = _weights(points, targets, few, Setting.ridge)
    misfits = lengths(targets - _kernels(points, few) @ weights.T)
    near = np.argpartition(_squares(few, points), min(NEIGHBOURS, len(points)) - 1)
    sizes = lengths(misfits[near[:, :NEIGHBOURS]])
    # Errors fall with about the third power of the spacing. No part is left without centres.
    shares = (sizes / (sizes.max() or 1) + 1e-4) ** (2 / 3)
    return np.asarray(shares[_squares(at, few).argmin(axis=1)])


def farthest(points: Matrix, count: int, needs: Vector, known: Matrix | None = None) -> Indices:
    """Each is the farthest from those before it and from the `known` points. None comes twice.

    Squared distances count `needs` times.
    """
    middle = points.mean(axis=0)
    rough = (points - middle).astype(np.float32)  # twice as fast, and a choice needs no more
    sizes, needs = np.vecdot(rough, rough), needs.astype(np.float32)
    gaps = sizes + np.float32(1)
    if known is not None:
        gaps = _squares(rough, (known - middle).astype(np.float32)).min(axis=1)
    chosen = [int((needs * gaps).argmax())]
    while len(chosen) < count:
        np.minimum(gaps, sizes + sizes[chosen[-1]] - rough @ (2 * rough[chosen[-1]]), out=gaps)
        # Single precision cannot tell closer points apart.
        claims = needs * (gaps - 1e-6 * sizes)
        if claims[best := int(claims.argmax())] <= 0:
            break
        chosen.append(best)
    return np.unique(chosen)


def _stable_affine(steps: Steps, damping: float) -> Operators:
    """A ridge pulls the next state towards the mean one. It rises until no eigenvalue reaches 1."""
    rank, inputs, states = steps.changes.shape[1], len(steps.base_input), steps.of_states
    middle, spreads = steps.variables.mean(axis=0), _spreads(steps.variables)
    # One scale for all modes, so that the ridge damps the small, poorly excited ones most.
    spreads[states] = steps.variables[:, states].std(axis=0).max() or np.inf
    scaled = (steps.variables - middle) / spreads
    mean_change = steps.changes.mean(axis=0)
    later = steps.changes - mean_change + (steps.variables - middle)[:, :rank]
    squares, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    along = directions.T @ (scaled.T @ later) / len(scaled)
    for ridge in damping * RISES:
        slopes = (directions @ (along / (np.abs(squares) + ridge)[:, None])).T / spreads
        ageing = np.eye(len(states) - rank, len(states))
        if spectral_radius(np.vstack([slopes[:, states], ageing])) < 1:
            break
    slopes -= np.eye(*slopes.shape)
    coefficients = np.column_stack([mean_change - slopes @ middle, slopes])
    return Operators(
        Monomials.affine(len(middle)), coefficients, inputs, steps.lag, steps.parameters
    )


def _embedding(steps: Steps, setting: Setting) -> Matrix:
    states, spreads = steps.of_states, _spreads(steps.variables)
    others = np.delete(np.arange(len(spreads)), states)
    centred = steps.variables[:, states] - steps.variables[:, states].mean(axis=0)
    _, values, directions = np.linalg.svd(triangle(centred), full_matrices=False)
    # Weaker directions hold the solver's rounding, which the power would magnify.
    count = min(MOST_DIRECTIONS, int((values > 1e-6 * values[0]).sum()))
    sizes = (values[:count] / (values[0] or 1)) ** setting.steepness
    of_states = directions[:count] * (sizes * len(centred) ** 0.5 / values[:count])[:, None]
    both = block_diag(of_states, np.diag(setting.input_weight / spreads[others]))
    embedding = np.zeros((max(1, len(both)), len(spreads)))
    embedding[: len(both), np.append(states, others)] = both
    spread = float((steps.variables @ embedding.T).var(axis=0).sum()) ** 0.5
    return np.asarray(embedding / (setting.width * spread or 1))


def _spreads(columns: Matrix) -> Vector:
    """Infinite for a column that never changes, which is then left out."""
    return np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)


def _weights(points: Matrix, targets: Matrix, centres: Matrix, ridge: float) -> Matrix:
    """Kernel ridge regression on the span of the centres (Nyström's method)."""
    size, middle = len(centres), centres.mean(axis=0)
    points, centres = points - middle, centres - middle
    # Kernels of close centres are alike, and their normal equations would lose all digits. So they
    # are first made orthonormal in the kernel's own norm. The shift covers its round-off.
    lower = cholesky(_kernels(centres, centres) + 1e-13 * size * np.eye(size), lower=True)
    gram, moments = ridge * len(points) * np.eye(size), np.zeros((size, targets.shape[1]))
    for first in range(0, len(points), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        features = blas.dtrsm(1, lower, _kernels(points[rows], centres).T, lower=1, overwrite_b=1)
        gram += features @ features.T
        moments += features @ targets[rows]
    return np.array(solve_triangular(lower.T, cho_solve(cho_factor(gram), moments)).T, order="C")


def _kernels(points: Matrix, centres: Matrix) -> Matrix:
    from romcert.model.dynamics.closure_kernels import TILE, matern  # it loads Numba

    size = len(points) * len(centres)
    padded = np.zeros(size + -size % TILE)
    values = _squares(points, centres, padded[:size].reshape(len(points), -1))
    matern(padded)
    return values


def _squares(points: Matrix, others: Matrix, out: Matrix | None = None) -> Matrix:
    """Of the distance between each point and each other."""
    left = np.column_stack([points, np.vecdot(points, points), np.ones_like(points[:, 0])])
    right = np.column_stack([-2 * others, np.ones_like(others[:, 0]), np.vecdot(others, others)])
    return np.asarray(np.matmul(left, right.T, out=out))
