"""What a run needs to bound each entry. Only a run that is asked for that pays for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.model.certificates import Certificate
from romcert.model.certificates.spread import Spread
from romcert.model.surrogate import Surrogate

PIECE = 4096
"""Steps at a time."""


@dataclass(frozen=True, eq=False)
class Arguments:
    """Of a prediction. In a batch, starts and parameters may be the same for all runs."""

    inputs: Floats
    starts: Floats
    parameters: Mapping[str, Floats]

    def __getitem__(self, run: tuple[int, ...]) -> tuple[Vector, dict[str, float], Matrix]:
        own = {name: float(at[run] if at.ndim else at) for name, at in self.parameters.items()}
        return self.starts if self.starts.ndim == 1 else self.starts[run], own, self.inputs[run]

    def kept(self, model: Surrogate) -> "Arguments":
        """Safe from a caller who reuses an array."""
        starts = self.starts if self.starts is model.initial_state else self.starts.copy()
        values = {name: each.copy() for name, each in self.parameters.items()}
        return Arguments(self.inputs.copy(), starts, values)


@dataclass(frozen=True, eq=False)
class Details:
    certificate: Certificate
    source: Arguments | Matrix | None = None
    """The details themselves, or what finds them again. None if the norm's bound is all."""

    def pieces(
        self, model: Surrogate, spread: Spread, reduced: Floats, bounds: Floats
    ) -> Iterator[Matrix]:
        """Of all steps in order, one run after the other."""
        if not spread.blocks:
            yield from in_pieces(bounds)
        elif isinstance(self.source, Arguments):
            for run in np.ndindex(bounds.shape[:-1]):
                yield from self._retraced(
                    model, spread, self.source[run], reduced[run], bounds[run]
                )
        else:
            assert self.source is not None
            yield self.source

    def _retraced(
        self,
        model: Surrogate,
        spread: Spread,
        given: tuple[Vector, dict[str, float], Matrix],
        reduced: Matrix,
        bounds: Vector,
    ) -> Iterator[Matrix]:
        start, parameters, inputs = given
        tracker = self.certificate.tracker(model, start, parameters)
        assert tracker is not None
        tracker.retraces = True
        for begin in range(0, max(len(inputs), 1), PIECE):
            rows = slice(begin, begin + PIECE + 1)
            found = tracker.advance(inputs[begin : begin + PIECE], reduced[rows], spread.width)
            found[~np.isfinite(bounds[rows])] = np.inf
            yield found[bool(begin) :, -spread.width :]


def traced(
    model: Surrogate, details: Details | None, reduced: Floats, bounds: Floats | None
) -> tuple[Spread, Iterator[Matrix]]:
    """A run's details, and what reads them. Without a bound they are all infinite."""
    if details is None or bounds is None:
        nothing = Spread((), np.broadcast_to(1.0, (1, model.state_size)))
        return nothing, in_pieces(np.full(reduced.shape[:-1], np.inf))
    spread = details.certificate.spread(model)
    return spread, details.pieces(model, spread, reduced, bounds)


def in_pieces(bounds: Floats) -> Iterator[Matrix]:
    """The bounds on the norm, as details."""
    yield from np.split(bounds.reshape(-1, 1), range(PIECE, bounds.size, PIECE))


def picked(pieces: Iterator[Matrix], wanted: Indices, width: int) -> Matrix:
    """These rows of all the pieces, without holding the others."""
    rows, order = np.unique(wanted.ravel(), return_inverse=True)
    found, begin, done = np.empty((len(rows), width)), 0, 0
    while done < len(rows):
        piece = next(pieces)
        end = int(np.searchsorted(rows, begin + len(piece)))
        found[done:end] = piece[rows[done:end] - begin]
        begin, done = begin + len(piece), end
    return found[order]
