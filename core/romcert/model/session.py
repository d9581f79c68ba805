"""A prediction that goes on one step at a time, for control loops and co-simulation."""

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Parameters, Vector, real, shaped
from romcert.model.certificates import Certificate
from romcert.model.certificates.spread import Spread
from romcert.model.history import Start
from romcert.model.surrogate import Surrogate


class Moment:
    """One step of a session. Each value is worked out when it is asked for.

    step: The number of steps taken so far.
    reduced: (n,): the model's coordinates.
    note: Why the bound is missing or infinite.
    """

    __slots__ = "_bounds", "_spread", "model", "note", "reduced", "step"

    def __init__(
        self,
        model: Surrogate,
        step: int,
        reduced: Vector,
        note: str | None,
        bounds: Vector | None = None,
        spread: Spread | None = None,
    ) -> None:
        self.model, self.step, self.reduced, self.note = model, step, reduced, note
        self._bounds, self._spread = bounds, spread

    @property
    def time(self) -> float:
        """The time since the start, in the unit of dt."""
        return self.step * self.model.dt

    @property
    def outputs(self) -> Vector | None:
        """(q,): the value of each output. None if the model has none."""
        return self.model.observe(self.reduced)

    @property
    def error_bound(self) -> float | None:
        """The bound on the error of the whole state. None without a certificate."""
        return None if self._bounds is None else self._bounds.item(0)

    @property
    def output_bound(self) -> Vector | None:
        """(q,): the bound on the error of each output, in its own unit."""
        if self._bounds is None or self.model.outputs is None:
            return None
        return self._bounds[1 : 1 + len(self.model.system.outputs)]

    def state(self) -> Floats:
        """(N,): the full state."""
        return self.model.frame.expand(self.reduced)

    def entry_bound(self) -> Vector | None:
        """A bound on the error of each value of `state()`."""
        if self._bounds is None or (spread := self._spread) is None:
            return None
        details = self._bounds[-spread.width :] if spread.blocks else self._bounds[:1]
        return np.asarray(spread(details[None])[0])

    def __repr__(self) -> str:
        bound = "no bound" if self.error_bound is None else f"bound {self.error_bound:.3g}"
        return f"<Moment of {self.model.name!r}: step {self.step}, {bound}>"


class Session:
    """A run that goes on one step at a time, with the states and the bound of `predict`.

    `now` is the latest `Moment`.
    """

    def __init__(
        self, model: Surrogate, certificate: Certificate, start: Start, parameters: Parameters
    ) -> None:
        first, count = model.start(start.state), model.input_size
        self._model, self._note = model, certificate.promise
        self._stepper = model.dynamics.stepper(parameters, first, model.dt, start.past)
        self._tracker = tracker = start.tracker(model, certificate, parameters)
        self._spread = spread = None if tracker is None else certificate.spread(model)
        details = spread.width if spread and spread.blocks else 0
        # A step takes less time than making its arrays would, so all steps share them.
        self._inputs, self._reduced = np.empty((1, 1, count)), np.array([[first, first]])
        self._bounds = np.empty((1, 2, 1 + len(model.system.outputs) + details))
        self._held, self._ends = self._inputs[0, 0], (self._reduced[0, 1], self._bounds[0, 1])
        if tracker is not None:
            tracker.write(self._inputs[:, :0], self._reduced[:, 1:], self._bounds[:, 1:])
        self.now = self._moment(0)

    def step(self, inputs: ArrayLike = ()) -> Moment:
        """Hold these inputs, (p,), for one time step. A step that raises changes nothing."""
        held = self._held
        if type(inputs) is np.ndarray and inputs.dtype is held.dtype and inputs.shape == held.shape:
            held[:] = inputs
        else:
            held[:] = self._checked(inputs)
        self._stepper.fill(self._inputs, self._reduced)
        if (tracker := self._tracker) is not None:
            tracker.write(self._inputs, self._reduced, self._bounds)
        self.now = now = self._moment(self.now.step + 1)
        return now

    def _checked(self, inputs: ArrayLike) -> Floats:
        """Their values are left to the stepper, which tests them at no cost."""
        held = real(inputs, "inputs")
        if (held.shape or (1,)) != self._held.shape:
            return shaped(np.atleast_1d(held), "inputs", self._held.size)
        return held

    def _moment(self, step: int) -> Moment:
        (reduced, bounds), tracker = self._ends, self._tracker
        if tracker is None:
            return Moment(self._model, step, reduced.copy(), self._note)
        note = tracker.end and tracker.note
        return Moment(self._model, step, reduced.copy(), note, bounds.copy(), self._spread)
