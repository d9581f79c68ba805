"""The kernel under which the solves are most likely."""

from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import softmax

from romcert.arrays import Matrix, Vector
from romcert.model.dynamics.steady import PROFILES, Kernel, Profile

LEAST_NOISE = 1e-12
"""The round-off of a Cholesky factor of some thousand rows. With less, there may be none."""
SEARCH = {"maxiter": 150, "maxcor": 50, "ftol": 1e-6}
"""The valleys are long and narrow. A search that is cut short costs a quarter more solves."""
PRIOR_WIDTH = 5.0
"""In the logarithm of a share or a length. It keeps a few solves from ruling out a parameter."""


def whitener(kernel: Kernel, points: Matrix) -> Matrix:
    """W, such that WᵀW is the inverse of the covariance of solves at these points."""
    return _whitener(kernel(points, points), kernel.noise)


def likeliest_kernel(points: Matrix, values: Matrix) -> Kernel:
    """One for all columns of `values`, in which each counts by its size."""
    from scipy.optimize import minimize  # a check or an audit should not wait for it

    size = points.shape[1]
    start = np.append(np.zeros(4 * size + 1), np.log(1e-6))
    # Lengths run from a hundredth of the range to where the curved part is a parabola. The tilts
    # reach a factor of 400 across it.
    ranges = [(-20.0, 8.0), (-20.0, 8.0), (-4.0, 3.0), (-3.0, 3.0)]
    box = [*np.repeat(ranges, size, axis=0), (-20.0, 8.0), (np.log(LEAST_NOISE), 0.0)]
    search: Any = partial(minimize, method="L-BFGS-B", jac=True, bounds=box, options=SEARCH)
    pairs = _Pairs(points)
    fits = {each: search(_loss, start, (each, pairs, values)) for each in PROFILES.values()}
    profile = min(fits, key=lambda each: fits[each].fun)
    return _kernel(profile, fits[profile].x, points)


def _kernel(profile: Profile, logs: Vector, points: Matrix) -> Kernel:
    """Shares are relative to the constant one, and the noise to the mean variance."""
    linear, curved, lengths, tilts = logs[:-2].reshape(4, -1)
    shares = softmax(np.column_stack([0 * linear, linear, curved]), axis=1)
    offset, noise = np.exp(logs[-2:]).tolist()
    variance = offset + float(np.exp(2 * points @ tilts).mean())
    return Kernel(profile, shares, np.exp(lengths), tilts, offset, noise * variance)


def _whitener(covariance: Matrix, noise: float) -> Matrix:
    """It reads only the lower triangle."""
    identity = np.eye(len(covariance))
    lower = cholesky(covariance + noise * identity, lower=True, check_finite=False)
    return np.asarray(solve_triangular(lower, identity, lower=True, check_finite=False), float)


class _Pairs:
    """Each pair of points once, and each point with itself: half of a symmetric matrix."""

    def __init__(self, points: Matrix) -> None:
        self.points, self._places = points, np.tril_indices(len(points))
        first, second = (np.ascontiguousarray(points[each].T) for each in self._places)
        self.sums, self.products, self.gaps = first + second, first * second, np.abs(first - second)
        self._counts = 2 - np.equal(*self._places)

    def lower(self, values: Vector) -> Matrix:
        matrix = np.zeros((len(self.points),) * 2)
        matrix[self._places] = values
        return matrix

    def folded(self, matrix: Matrix) -> Vector:
        """For each pair, the sum of its entries in a symmetric matrix."""
        return np.asarray(self._counts * matrix[self._places])


def _loss(logs: Vector, profile: Profile, pairs: _Pairs, values: Matrix) -> tuple[float, Vector]:
    """n/2 log(yᵀK⁻¹y) + ½ log det K and a prior, with the gradient. The amplitude drops out."""
    kernel, count = _kernel(profile, logs, points := pairs.points), len(points)
    distances = [gaps / length for gaps, length in zip(pairs.gaps, kernel.lengths, strict=True)]
    bends = [*map(profile.value, distances)]
    factors = [
        constant + linear * products + curved * bend
        for (constant, linear, curved), products, bend in zip(
            kernel.shares, pairs.products, bends, strict=True
        )
    ]
    later = [*accumulate(factors[::-1], np.multiply, initial=np.exp(kernel.tilts @ pairs.sums))]
    white = _whitener(pairs.lower(kernel.offset + (product := later.pop())), kernel.noise)
    misfit = np.square(whitened := white @ values).sum() + np.finfo(float).tiny
    weights = white.T @ whitened
    by_entry = (white.T @ white - count * (weights @ weights.T) / misfit) / 2
    by_noise, by_pair = kernel.noise * np.trace(by_entry), pairs.folded(by_entry)
    squares = np.exp(2 * points @ kernel.tilts) / count
    by_variance = by_noise / (kernel.offset + squares.sum())
    by_tilts = pairs.sums @ (by_pair * product) + 2 * by_variance * squares @ points
    by_offset, by_parameter = kernel.offset * (by_pair.sum() + by_variance), []
    for index, (_, linear, curved) in enumerate(kernel.shares):
        by_factor = by_pair * later.pop()
        whole = by_factor @ factors[index]
        by_linear = linear * (by_factor @ pairs.products[index] - whole)
        by_curved = curved * (by_factor @ bends[index] - whole)
        by_length = curved * (by_factor @ profile.stretch(distances[index]))
        by_parameter.append([by_linear, by_curved, by_length])
        by_pair *= factors[index]
    prior = logs[:-1] / PRIOR_WIDTH
    loss = count / 2 * np.log(misfit) - np.log(white.diagonal()).sum() + prior @ prior / 2
    gradient = np.hstack([*np.transpose(by_parameter), by_tilts, by_offset])
    return loss, np.append(gradient + prior / PRIOR_WIDTH, by_noise)
