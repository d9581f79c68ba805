"""Inputs on which superposition is tested. Runs are the only evidence, so each has a job."""

import numpy as np
from numpy.random import Generator

from romcert.arrays import Matrix, Vector
from romcert.learning.noise import SAFETY
from romcert.learning.responses.measured import Measured

SMALLEST, LARGEST = 1e-8, 1e-2
"""The shares of a swing that the quiet run spans. Other runs hold larger ones, and the effect of
smaller ones is below any bound."""


def levels(box: Matrix, steps: int, rng: Generator) -> Matrix:
    """Evenly spaced levels of each input, in random order: for dead and skipped bands."""
    return rng.permuted(np.linspace(box[0], box[1], steps), axis=0)


def ramp(box: Matrix, steps: int, slopes: Vector) -> Matrix:
    """Slowly through the range, between those levels: a fast entry then jumps over no band."""
    shares = (np.arange(steps)[:, None] + 0.5) / steps
    shares = np.where(slopes > 0, shares, 1 - shares)
    return np.asarray(box[0] + shares * (box[1] - box[0]))


def approach(box: Matrix, steps: int, rng: Generator) -> Matrix:
    """Steadily from a random point to a random corner, past levels that quicker runs jump over."""
    corner = np.where(rng.random(box.shape[1]) < 0.5, box[0], box[1])
    return np.asarray(np.linspace(rng.uniform(box[0], box[1]), corner, steps))


def quiet(responses: Measured, box: Matrix, steps: int) -> tuple[Matrix, float]:
    """Tiny inputs that grow: for a dead zone, and for steps so small that the solver drops them.

    Also by what factor a run that stays at the worst size can err more than this one.
    """
    first_step = np.abs(responses.first_steps).sum(axis=0)
    dropped = (responses.rounding / np.maximum(first_step, 1e-300)).min(
        where=first_step > 0, initial=1
    )
    smallest = np.clip(dropped / SAFETY, SMALLEST, LARGEST)
    largest = min(max(LARGEST, 100 * smallest), 1)
    shares = np.geomspace(smallest, largest, steps)[:, None]
    signal = (responses.base_input + shares * responses.swings).clip(*box)
    return signal, SAFETY + float(np.log(largest / smallest) / np.log(SAFETY))
