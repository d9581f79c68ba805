"""opinf at its best: of fits over a grid of two regularisations, the best rollout wins."""

import itertools
import warnings

import numpy as np
import opinf

from romcert.model import stepping
from romcert.model.monomials import Monomials
from romcert.model.operators import Operators

GRID = np.logspace(-10, 3, 14)


def tuned_opinf(runs, signals, validation=()):
    """A model of reduced `runs`, as `predict(start, inputs)`. `validation` is (run, signal)s."""
    rank, inputs = runs[0].shape[1], signals[0].shape[1]
    states, later = (np.vstack([run[part] for run in runs]).T for part in (np.s_[:-1], np.s_[1:]))
    forcing = np.vstack(signals).T if inputs else None
    judged, best = [*zip(runs, signals, strict=True), *validation], (np.inf, None)
    form = "cAHBN" if inputs else "cAH"
    for linear, quadratic in itertools.combinations_with_replacement(GRID, 2):
        weights = opinf.lstsq.TikhonovSolver.get_operator_regularizer(
            [each() for each in _operators(form)],
            [linear if key in "cAB" else quadratic for key in form],
            rank,
            inputs,
        )
        with warnings.catch_warnings(action="ignore"):
            model = opinf.models.DiscreteModel(
                [each() for each in _operators(form)], solver=opinf.lstsq.TikhonovSolver(weights)
            )
            predict = _quick(model.fit(states, later, forcing), rank, inputs)
            error = sum(np.sum((predict(run[0], signal) - run) ** 2) for run, signal in judged)
        best = min(best, (error, predict), key=lambda pair: np.nan_to_num(pair[0], nan=np.inf))
    return best[1]


def _operators(form):
    kinds = opinf.operators
    known = {
        "c": kinds.ConstantOperator,
        "A": kinds.LinearOperator,
        "H": kinds.QuadraticOperator,
        "B": kinds.InputOperator,
        "N": kinds.StateInputOperator,
    }
    return [known[key] for key in form]


def _quick(model, rank, inputs):
    """Its operators in our kernel, since its own loop would make the tuning take hours."""
    states = range(rank)
    terms = [(), *((i,) for i in states), *((j, i) for i in states for j in range(i + 1))]
    terms += [(rank + k,) for k in range(inputs)] + [
        (i, rank + k) for k in range(inputs) for i in states
    ]
    coefficients = model.operator_matrix - np.eye(rank, len(terms), 1)
    operators = Operators(Monomials(rank + inputs, tuple(terms)), coefficients, inputs)
    trial = np.full((2, inputs), 0.1)
    theirs = model.predict(np.full(rank, 0.1), 3, np.vstack([trial, trial]).T if inputs else None).T
    assert np.allclose(operators.simulate(theirs[0], trial)[1], theirs[1], rtol=1e-6)
    return lambda start, signal: stepping.simulate(operators, start, signal)
