"""Fit a closure to steps: a stable affine map first, and then Matérn kernels to what it leaves."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from romcert.arrays import Indices, Matrix, Vector
from romcert.learning.nonlinear.kernel_fit import KernelFit
from romcert.learning.nonlinear.spacing import nearest, squares
from romcert.linalg import lengths, spectral_radius, triangle
from romcert.model.dynamics import Closure, Operators
from romcert.model.dynamics.monomials import Monomials
from romcert.model.parameters import Parameter

RISES = 10.0 ** np.arange(24)
"""Of the affine part's ridge. The last leaves nothing of the linear map."""
MOST_DIRECTIONS = 80
"""Of the states and their delays, that the kernel sees. Each costs a product for each centre."""
STAGES = 4
"""In which the centres are chosen. More gain nothing."""
PILOT, NEIGHBOURS = 256, 24
"""A fit with so many centres shows where steps are needed, by its misfit on so many steps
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
    points = steps.variables @ embedding.T
    found = KernelFit(points, steps.missed_by(affine), most_centres, setting.ridge)
    for _ in range(STAGES):
        found.grow(-(-most_centres // STAGES))
    return Closure.of(affine, embedding, points[found.chosen], found.weights, steps.base_input)


def roughness(points: Matrix, targets: Matrix, at: Matrix) -> Vector:
    """How hard the targets are to fit around each point of `at`, as a share of the hardest."""
    pilot = KernelFit(points, targets, PILOT, Setting.ridge)
    pilot.grow(PILOT)
    few, middle = points[pilot.chosen], points.mean(axis=0)
    apart = squares(few - middle, points - middle)
    near = np.argpartition(apart, min(NEIGHBOURS, len(points)) - 1)[:, :NEIGHBOURS]
    sizes = lengths(pilot.misfits[near])
    # Errors fall with about the third power of the spacing. No part is left without steps.
    shares = (sizes / (sizes.max() or 1) + 1e-4) ** (2 / 3)
    return np.asarray(shares[nearest(at, few)[0]])


def _stable_affine(steps: Steps, damping: float) -> Operators:
    """A ridge pulls the next state towards the mean one. It rises until no eigenvalue reaches 1."""
    rank, inputs, states = steps.changes.shape[1], len(steps.base_input), steps.of_states
    middle, spreads = steps.variables.mean(axis=0), _spreads(steps.variables)
    # One scale for all modes, so that the ridge damps the small, poorly excited ones most.
    spreads[states] = steps.variables[:, states].std(axis=0).max() or np.inf
    scaled = (steps.variables - middle) / spreads
    mean_change = steps.changes.mean(axis=0)
    later = steps.changes - mean_change + (steps.variables - middle)[:, :rank]
    variances, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    along = directions.T @ (scaled.T @ later) / len(scaled)
    for ridge in damping * RISES:
        slopes = (directions @ (along / (np.abs(variances) + ridge)[:, None])).T / spreads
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
