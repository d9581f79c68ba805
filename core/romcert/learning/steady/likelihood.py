"""The kernel under which the solves are most likely."""

from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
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
    size = points.shape[1]
    start = np.append(np.zeros(4 * size + 1), np.log(1e-6))
    # Lengths run from a hundredth of the range to where the curved part is a parabola. The tilts
    # reach a factor of 400 across it.
    ranges = [(-20.0, 8.0), (-20.0, 8.0), (-4.0, 3.0), (-3.0, 3.0)]
    box = [*np.repeat(ranges, size, axis=0), (-20.0, 8.0), (np.log(LEAST_NOISE), 0.0)]
    search: Any = partial(minimize, method="L-BFGS-B", jac=True, bounds=box, options=SEARCH)
    fits = {each: search(_loss, start, (each, points, values)) for each in PROFILES.values()}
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
    identity = np.eye(len(covariance))
    lower = cholesky(covariance + noise * identity, lower=True, check_finite=False)
    return np.asarray(solve_triangular(lower, identity, lower=True, check_finite=False), float)


def _loss(logs: Vector, profile: Profile, points: Matrix, values: Matrix) -> tuple[float, Vector]:
    """n/2 log(yᵀK⁻¹y) + ½ log det K and a prior, with the gradient. The amplitude drops out."""
    kernel, count = _kernel(profile, logs, points), len(points)
    factors = list(kernel.factors(points, points))
    later = [kernel.envelope(points, points)]
    for factor in reversed(factors):
        later.append(later[-1] * factor)
    white = _whitener(kernel.offset + (product := later.pop()), kernel.noise)
    misfit = np.square(whitened := white @ values).sum() + np.finfo(float).tiny
    weights = white.T @ whitened
    by_entry = (white.T @ white - count * (weights @ weights.T) / misfit) / 2
    by_noise, by_parameter = kernel.noise * np.trace(by_entry), []
    squares = np.exp(2 * points @ kernel.tilts) / count
    by_variance = by_noise / (kernel.offset + squares.sum())
    by_tilts = 2 * ((by_entry * product).sum(axis=0) + by_variance * squares) @ points
    by_offset = kernel.offset * (by_entry.sum() + by_variance)
    for x, factor, length, (_, linear, curved) in zip(
        points.T, factors, kernel.lengths, kernel.shares, strict=True
    ):
        by_factor, distances = by_entry * later.pop(), np.abs(x[:, None] - x) / length
        whole = np.vdot(by_factor, factor)
        by_linear = linear * (x @ by_factor @ x - whole)
        by_curved = curved * (np.vdot(by_factor, profile.value(distances)) - whole)
        by_length = curved * np.vdot(by_factor, profile.stretch(distances))
        by_parameter.append([by_linear, by_curved, by_length])
        by_entry = by_entry * factor
    prior = logs[:-1] / PRIOR_WIDTH
    loss = count / 2 * np.log(misfit) - np.log(white.diagonal()).sum() + prior @ prior / 2
    gradient = np.hstack([*np.transpose(by_parameter), by_tilts, by_offset])
    return loss, np.append(gradient + prior / PRIOR_WIDTH, by_noise)
