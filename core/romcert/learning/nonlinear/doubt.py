"""Learn when the companion errs, from runs left out, so that the bound allows for it only then."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from romcert.arrays import Matrix
from romcert.learning.problem import Problem
from romcert.model.certificates.shape import MEAN_SHARE, Shape, Unrest

MEMORIES = 4
"""From one step to a fifth of the horizon. A few runs cannot tell more of them apart."""
PEAKS = 2.0
"""Times the expected error, to which single steps often rise."""
AT_REST = 0.5
"""Of the mean error. It is allowed for throughout, since new runs err where these few did not."""


def allowing_for(problem: Problem, errors: list[Matrix], inputs: list[Matrix]) -> Shape:
    """`errors` are the companion's, of the state and of each output, under these `inputs`."""
    decays = np.exp(-1 / np.geomspace(1, max(problem.horizon / 5, 2), MEMORIES))
    unrest = Unrest(problem.base_input, 1 / problem.input_swing, decays, np.eye(2 * MEMORIES))
    # With these gains, and no distances, the shape is the traces themselves.
    tracing = Shape(np.zeros(2 * MEMORIES), unrest)
    traces = np.vstack([tracing.of(np.zeros((len(u) + 1, 2 * MEMORIES)), u) for u in inputs])
    causes, found = np.column_stack([np.ones(len(traces)), traces]), np.vstack(errors)
    along, factor = np.linalg.qr(causes)
    gains = PEAKS * np.column_stack([nnls(factor, each)[0] for each in found.T @ along])
    floors = gains[0] + AT_REST * found.mean(axis=0)
    return Shape(floors / MEAN_SHARE, replace(unrest, gains=gains[1:].copy()))
