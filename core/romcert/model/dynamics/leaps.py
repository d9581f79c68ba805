"""Several affine steps as one product. A step of a small model is mostly bookkeeping, and the steps
of one run cannot share the loads of a large one.

Leaps round differently from steps. They serve predictions, for which a bound holds whatever z is.
"""

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.model.dynamics.panels import CACHED

LEAST_STEPS = 512
"""In all runs. Fewer would not repay working out a leap."""
LONGEST = 16
"""Steps in a leap. Their bookkeeping is then negligible, and each further one widens the matrix."""


def length_of_leap(order: int, inputs: int) -> int:
    """The most steps whose states one product should give: their matrix stays in the cache, and
    the further inputs cost no more than the bookkeeping of a step, about 300 products."""
    lengths = range(1, LONGEST + 1)
    fitting = [j for j in lengths if j * order * (order + j * inputs / 2) <= CACHED]
    return max([1, *(j for j in fitting if order * inputs * (j - 1) / 2 <= 300 / j)])


@np.errstate(over="ignore", invalid="ignore")
def leaps(changes: Matrix, base: Vector, lag: int, steps: int) -> Floats:
    """The change of s in 1, 2, ... `steps` steps, once the start-up steps lie behind.

    `changes` are the factors of `[1, s, v]`. The result has those of 1, s, the first `lag` blocks
    of v, and then the input of each step as it is given.
    """
    order, count = len(changes), len(base)
    fixed, fed = np.split(changes, [changes.shape[1] - count], axis=1)
    step = np.pad(fixed, [(0, 0), (0, steps * count)])
    step[:, 0] -= fed @ base
    step[:, 1 + order : fixed.shape[1]] -= np.tile(fed, lag)
    found, total = np.empty((steps, *step.shape)), np.zeros(step.shape)
    for index in range(steps):
        total = total + step + changes[:, 1 : 1 + order] @ total
        total[:, fixed.shape[1] + index * count :][:, :count] = fed
        found[index] = total
    return found
