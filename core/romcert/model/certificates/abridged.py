"""Smaller models that stand in for the richer one in a large batch. docs/proofs.md has the proof.

Any run is the run under the base input, plus the response to a pulse in each input and step. So
the richer model's tail, and the distance of a smaller model from it, are at most those of the base
run plus, for each input, its largest departure so far times the sum of those of its pulses.
"""

from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import EPS, Floats, Matrix, Vector
from romcert.linalg import lengths, triangle
from romcert.model.certificates.two_level import Position, RichModel
from romcert.model.dynamics import Operators

SHARES = 1 / 2, 2 / 3
"""Of the richer model's size. A step costs a quarter and a half as much."""


@dataclass(frozen=True, eq=False)
class Abridgement:
    """A model of ŷ, where y is about `basis` ŷ. The basis starts with the delivered coordinates.

    In each step, `‖x − W basis ŷ‖ ≤ tail + charges · peaks` and `‖ŷ‖ ≤ sizes · peaks`. The peaks
    are 1, and then each input's largest departure from the base input so far.
    """

    basis: Matrix
    operators: Operators
    tail: Vector
    charges: Matrix
    sizes: Matrix


@np.errstate(over="ignore", invalid="ignore")
def abridgements(
    rich: RichModel, start: Position, rank: int, swings: Vector, steps: int
) -> list[Abridgement]:
    """For runs of so many steps, whose inputs move by about `swings`. The smallest comes first."""
    sizes = {4 * round(share * rich.operators.rank / 4) for share in SHARES}
    if not (sizes := {size for size in sizes if rank < size < rich.operators.rank}):
        return []
    inputs = np.zeros((1 + len(swings), steps, len(swings)))
    inputs[1:, 0] = np.eye(len(swings))
    runs = _responses(rich.operators, start.coordinates, inputs)
    tails = [rich.tail_of(rich.sources(runs[0], inputs[0]), start.tail)]
    for run, pulse in zip(runs[1:], inputs[1:], strict=True):
        tails.append(rich.tail_of(rich.sources(run, pulse, constant=False).cumsum()))
    modes, found = _modes(runs, np.append(steps**-0.5, swings), rank), []
    for size in sorted(sizes):
        basis = modes[:, :size]
        small = _projected(rich.operators, basis)
        own = _responses(small, start.coordinates @ basis, inputs)
        charges = _summed(np.linalg.norm(runs - own @ basis.T, axis=2)) + _round_off(
            small, own, inputs
        )
        charges[:, 1:] += np.transpose(tails)[:, 1:]
        extents = _summed(np.linalg.norm(own, axis=2))
        found.append(Abridgement(basis, small, tails[0], charges, extents))
    return found


def _responses(operators: Operators, start: Vector, inputs: Floats) -> Floats:
    """The base run, and then the response to each pulse alone."""
    unforced = operators.coefficients * (operators.monomials.table[:, 0] >= 0)
    pulsed = replace(operators, coefficients=unforced).simulate(0 * start, inputs[1:])
    return np.concatenate([operators.simulate(start, inputs[:1]), pulsed])


def _modes(runs: Floats, weights: Vector, rank: int) -> Matrix:
    """The first `rank` axes, and then the main directions of these runs among the others."""
    factors = [weight * triangle(run[:, rank:]) for weight, run in zip(weights, runs, strict=True)]
    modes = np.eye(runs.shape[2])
    modes[rank:, rank:] = np.linalg.svd(triangle(np.vstack(factors)))[2].T
    return modes


def _projected(operators: Operators, basis: Matrix) -> Operators:
    linear, constant = basis.T @ operators.linear @ basis, operators.constant @ basis
    return Operators.affine(linear, basis.T @ operators.input, constant)


def _summed(sizes: Matrix) -> Matrix:
    """(runs, steps) -> (steps, runs), where the pulses of all earlier steps add up."""
    return np.column_stack([sizes[0], *sizes[1:].cumsum(axis=1)])


def _round_off(small: Operators, runs: Floats, inputs: Floats) -> Matrix:
    """By how much a computed run can differ from the sum of these computed responses."""
    columns = (small.dense.shape[1] + 8) * EPS * lengths(small.dense.T)
    of_states, of_inputs = np.split(columns[1:], [small.rank])
    errors = np.abs(runs[:, :-1]) @ (of_states + 2 * EPS) + inputs @ of_inputs
    errors[0] = np.maximum.accumulate(errors[0] + columns[0])
    # Each power of the step is a product of its repeated squares, so this is at least Σ ‖A^l‖.
    square, growth = small.linear, 1.0
    for _ in range(inputs.shape[1].bit_length()):
        if not np.isfinite(square).all():
            return np.full(runs.shape[1::-1], np.inf)
        square, growth = square @ square, growth * (1 + float(np.linalg.norm(square, 2)))
    return 2 * growth * _summed(np.pad(errors, [(0, 0), (1, 0)]))
