"""Cheap estimates of how much of a response leaves a subspace. They steer, and certify nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.learning.affine.powers import OVERFLOW, Powers
from romcert.linalg import lengths

PER_OCTAVE = 8
"""Samples for each doubling of time. Steering needs the leak only to within a small factor."""


@dataclass(frozen=True, eq=False)
class Leak:
    """Σ_l ‖H^l x‖ and Σ_l ‖what leaks from H^l x‖ over a horizon, for a block x."""

    response: float
    total: float
    spread: Matrix
    """The leaked vectors, scaled so that their squares add up to `total`."""

    @property
    def share(self) -> float:
        return self.total / self.response if self.response else self.total and np.inf


def leaks(image: Matrix, blocks: list[Matrix], horizon: int) -> list[Leak]:
    """`image` and each block have the subspace's rows first, and then those outside it."""
    size, stacked = image.shape[1], np.hstack(blocks)
    weights, inside, outside = [1.0], [0 * stacked[:1]], [stacked[size:]]
    for weight, sample in _samples(image[:size], stacked[:size], horizon):
        weights.append(weight)
        inside.append(lengths(sample.T)[None])
        outside.append(image[size:] @ sample)
    ends = np.cumsum([block.shape[1] for block in blocks])[:-1]
    kept, lost = (np.split(np.array(each), ends, axis=2) for each in (inside, outside))
    return [_leak(np.array(weights), *part) for part in zip(kept, lost, strict=True)]


def _leak(weights: Vector, inside: Floats, outside: Floats) -> Leak:
    lost = np.linalg.norm(outside, axis=(1, 2))
    scales = np.sqrt(weights / np.where(lost > 0, lost, np.inf))
    spread = np.hstack(list(outside * scales[:, None, None]))
    return Leak(weights @ np.linalg.norm(inside, axis=(1, 2)), weights @ lost, spread)


def _samples(step: Matrix, block: Matrix, horizon: int) -> Iterator[tuple[int, Matrix]]:
    """H^l block at a few l in each octave, and the number of steps that each stands for."""
    powers, reached = Powers(step), 0
    sample = block if len(step) else None
    while sample is not None:
        spacing = 1 << max((reached // PER_OCTAVE).bit_length() - 1, 0)
        yield spacing, sample
        if (reached := reached + spacing) >= horizon:
            return
        sample = powers.times(sample, spacing, horizon - reached, OVERFLOW)
