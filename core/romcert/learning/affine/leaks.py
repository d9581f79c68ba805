"""Cheap estimates of how much of a response leaves a subspace. They steer, and certify nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Matrix, Vector
from romcert.linalg import triangle

PER_OCTAVE = 8
"""Samples for each doubling of time. Steering needs the leak only to within a small factor."""
OVERFLOW = 1e60
"""Powers stop here, while the squares of their products are still numbers."""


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
    for weight, samples in _samples(image[:size], stacked[:size], horizon):
        weights += [weight] * samples.shape[1]
        inside += list(np.linalg.norm(samples, axis=0)[:, None])
        leaked = image[size:] @ samples.reshape(size, samples[0].size)
        outside += list(leaked.reshape(-1, *samples.shape[1:]).swapaxes(0, 1))
    ends = np.cumsum([block.shape[1] for block in blocks])[:-1]
    kept, lost = (np.split(np.array(each), ends, axis=2) for each in (inside, outside))
    return [_leak(np.array(weights), *part) for part in zip(kept, lost, strict=True)]


def _leak(weights: Vector, inside: Floats, outside: Floats) -> Leak:
    lengths = np.linalg.norm(outside, axis=(1, 2))
    scales = np.sqrt(weights / np.where(lengths > 0, lengths, np.inf))
    spread = np.hstack(list(outside * scales[:, None, None]))
    return Leak(weights @ np.linalg.norm(inside, axis=(1, 2)), weights @ lengths, spread)


def _samples(step: Matrix, block: Matrix, horizon: int) -> Iterator[tuple[float, Floats]]:
    """H^l block at a few l in each octave, as (size, times, columns), and the l each stands for."""
    if not len(step):
        return
    grid, power, spacing = block[:, None], step, 1
    yield 1.0, grid
    while (reached := spacing * grid.shape[1]) < horizon:
        power = power @ power if reached > 1 else power
        if not max(power.max(), -power.min()) < OVERFLOW:
            return
        later = (power @ grid.reshape(len(step), -1)).reshape(grid.shape)
        yield float(spacing), later[:, : -(-(horizon - reached) // spacing)]
        grid = np.concatenate([grid, later], axis=1)
        if grid.shape[1] > PER_OCTAVE:
            grid, spacing = grid[:, ::2], 2 * spacing


def gramian_factor(step: Matrix, block: Matrix, horizon: int) -> Matrix:
    """Z with Z Zᵀ = Σ_{l < horizon} H^l x xᵀ (H^l)ᵀ, by doubling. An overflow ends it early."""
    # Compressing a narrower factor would cost more than it saves.
    factor, power, rank = block, step, 32
    for bit in f"{horizon:b}"[1:]:
        if np.abs(power).max() > OVERFLOW**0.5:
            break
        factor, power = np.hstack([factor, power @ factor]), power @ power
        if bit == "1":
            factor, power = np.hstack([block, step @ factor]), step @ power
        if factor.shape[1] > min(len(step), 2 * rank):
            _, values, turn = np.linalg.svd(triangle(factor), full_matrices=False)
            rank = max(1, int((values > 1e-15 * values[0]).sum()))
            factor = factor @ turn[:rank].T
    return factor
