"""Linear dynamics of any kind as one state-space system, and all that inputs can make it do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romcert.arrays import Matrix, Parameters, Vector
from romcert.model.dynamics import Dynamics, Operators
from romcert.model.dynamics.filters import Filters
from romcert.model.dynamics.startup import Startup, in_blocks

KEPT_VALUES = 2**24
"""Of the responses to all pulses: 128 MB. Larger ones are stepped again each time."""


@dataclass(frozen=True, eq=False)
class LinearForm:
    """`s' = linear s + input v + constant`, or ds/dt, whose coordinates are `readout s`.

    v is `u − base_input`, in the `lag + 1` blocks of `Startup`.
    """

    linear: Matrix
    input: Matrix
    constant: Vector
    base_input: Vector
    readout: Matrix | None = None
    lag: int = 0
    continuous: bool = False

    @classmethod
    def of(cls, dynamics: Dynamics, parameters: Parameters) -> "LinearForm | None":
        """None if the dynamics are not linear."""
        match fixed := dynamics.at(parameters):
            case Operators():
                return cls.affine(fixed) if fixed.degree <= 1 else None
            case Startup() if fixed.operators.degree <= 1:
                plain = cls.affine(fixed.operators)
                return replace(plain, base_input=fixed.base_input, lag=fixed.lag)
            case Filters() if bank := cls.of(fixed.bank, {}):
                return replace(bank, readout=fixed.readout[0])
        return None

    @classmethod
    def affine(cls, operators: Operators) -> "LinearForm":
        """With memory, s also holds the earlier z and u."""
        n, p = operators.rank, operators.input_size
        past = operators.lag * (n + p)
        step = np.eye(n + past, n + p + past, -n)
        step[:n] = np.hstack([operators.linear, operators.input, *operators.delays])
        return cls(
            np.delete(step, np.s_[n : n + p], axis=1),
            step[:, n : n + p],
            np.pad(operators.constant, (0, past)),
            np.zeros(p),
            np.eye(n, n + past) if past else None,
            continuous=operators.continuous,
        )

    def around(self, base_input: Vector) -> "LinearForm":
        """The same system, with its inputs measured from another base."""
        return replace(self, constant=self.load(base_input), base_input=base_input)

    def read(self, states: Matrix) -> Matrix:
        return states if self.readout is None else states @ self.readout.T

    def load(self, held: Vector) -> Vector:
        """What an input adds in each step, if it is held from the start."""
        return np.asarray(self.input[:, : len(held)] @ (held - self.base_input) + self.constant)


@dataclass(frozen=True, eq=False)
class Reach:
    """All runs of so many steps whose inputs stay in `box`, (2, p).

    Each is the run under the box's middle, plus the response to a pulse of half the range in each
    input and step, times a weight in [−1, 1]. So the weights that follow the signs of these
    responses give an extreme.
    """

    form: LinearForm
    start: Vector
    box: Matrix
    steps: int

    @cached_property
    def middle(self) -> Matrix:
        form = self.form
        held = Operators.affine(form.linear, form.input[:, :0], form.load(self.box.mean(axis=0)))
        return form.read(held.simulate(self.start, np.empty((self.steps, 0))))

    @property
    def halves(self) -> Vector:
        return np.asarray((self.box[1] - self.box[0]) / 2)

    def pulses(self) -> Iterable[tuple[int, int, Matrix]]:
        """An input, the step of its pulse, and the response.

        The response to a pulse in step `lag` also serves, shifted, for all later steps.
        """
        large = self.middle.size * self.form.input.shape[1] > KEPT_VALUES
        return self._stepped() if large else self._kept

    @cached_property
    def _kept(self) -> list[tuple[int, int, Matrix]]:
        return [*self._stepped()]

    def _stepped(self) -> Iterator[tuple[int, int, Matrix]]:
        form, rest = self.form, 0 * self.start
        for index in np.flatnonzero(self.halves).tolist():
            columns = form.input[:, index :: len(self.halves)] * self.halves[index]
            driven = Operators.affine(form.linear, columns, rest)
            for step in range(min(form.lag + 1, self.steps)):
                pulse = in_blocks(np.eye(self.steps, 1, -step), form.lag)
                yield index, step, form.read(driven.simulate(rest, pulse))

    def swing(self, rows: Matrix) -> Matrix:
        """(K + 1, rows): the most by which inputs move `rows y` from its middle run."""
        return self._summed(len(rows), lambda response: response @ rows.T)

    @cached_property
    def swings(self) -> Matrix:
        """The same for each coordinate."""
        return self._summed(self.middle.shape[1], np.copy)

    def _summed(self, width: int, read: Callable[[Matrix], Matrix]) -> Matrix:
        once, repeated = np.zeros(1), np.zeros((self.steps + 1, width))
        for _, step, response in self.pulses():
            sizes = np.abs(seen := read(response), out=seen)
            if step == self.form.lag:
                repeated += sizes
            else:
                once = once + sizes
        total = np.cumsum(repeated, axis=0, out=repeated)
        return total + once if self.form.lag else total

    @property
    def sizes(self) -> Matrix:
        """No coordinate is larger."""
        return np.asarray(np.abs(self.middle) + self.swings)

    def hardest(self, rows: Matrix, steps: Sequence[int]) -> Matrix:
        """(rows, K, p): the inputs that make each `row y` highest at its step, and then hold."""
        pushes = np.zeros((len(rows), self.steps, len(self.halves)), bool)
        for index, first, response in self.pulses():
            for push, seen, step in zip(pushes, rows @ response.T > 0, steps, strict=True):
                if first < self.form.lag:
                    push[first, index] = seen[step]
                elif first < step:
                    push[first:step, index] = seen[step:first:-1]
        for push, step in zip(pushes, steps, strict=True):
            push[step:] = push[max(step - 1, 0)]
        return np.asarray(np.where(pushes, self.box[1], self.box[0]))
