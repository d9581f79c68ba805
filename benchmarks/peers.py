"""opinf at its best: of fits over a grid of two regularisations, the best rollout wins."""

import itertools
import warnings

import numpy as np
import opinf

from romcert.errors import Diverged
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators

GRID = np.logspace(-10, 3, 14)


def tuned_opinf(runs, signals, tests):
    """A model of reduced `runs`, as `predict(start, inputs)`.

    It is tuned on `tests`, the (run, signal) pairs that it is then judged by, which no user could
    do. It fits the change in a step, so that regularisation pulls towards rest and not to zero.
    """
    rank, inputs = runs[0].shape[1], signals[0].shape[1]
    states = np.vstack([run[:-1] for run in runs]).T
    changes = np.vstack([np.diff(run, axis=0) for run in runs]).T
    with warnings.catch_warnings(action="ignore"):
        model = opinf.models.DiscreteModel("cAHBN" if inputs else "cAH")
        model.fit(states, changes, np.vstack(signals).T if inputs else None)
    monomials = _in_opinfs_order(rank, inputs)
    point = np.append(states[:, -1], signals[-1][-1])
    assert np.allclose(monomials(point), model.solver.data_matrix[-1])

    # The same least-squares problem in fewer rows, and rollouts in our kernel, save hours.
    orthogonal, factor = np.linalg.qr(model.solver.data_matrix)
    is_quadratic, found = np.array([len(term) == 2 for term in monomials.terms]), []
    for linear, quadratic in itertools.combinations_with_replacement(GRID, 2):
        weights = np.where(is_quadratic, quadratic, linear)
        solver = opinf.lstsq.TikhonovSolver(weights, lapack_driver="gelsy")  # the SVD may fail
        with warnings.catch_warnings(action="ignore"):
            operators = Operators(
                monomials, solver.fit(factor, changes @ orthogonal).solve(), inputs
            )
            error = sum(np.sum((_rollout(operators, run[0], u) - run) ** 2) for run, u in tests)
        found.append((np.nan_to_num(error, nan=np.inf), operators))
    best = min(found, key=lambda pair: pair[0])[1]
    return lambda start, signal: _rollout(best, start, signal)


def _rollout(operators, start, signal):
    try:
        return operators.simulate(start, signal)
    except Diverged:
        return np.full((len(signal) + 1, len(start)), np.inf)


def _in_opinfs_order(rank, inputs):
    states, forcing = range(rank), range(rank, rank + inputs)
    terms = [(), *((i,) for i in states), *((j, i) for i in states for j in range(i + 1))]
    terms += [(k,) for k in forcing] + [(i, k) for k in forcing for i in states]
    return Monomials(rank + inputs, tuple(terms))
