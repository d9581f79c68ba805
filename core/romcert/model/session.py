"""A prediction that goes on one step at a time, for control loops and co-simulation."""

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Matrix, Parameters, Vector, real, shaped
from romcert.errors import Diverged
from romcert.model.certificates import Certificate
from romcert.model.certificates.spread import Spread
from romcert.model.dynamics import Operators, Stepper
from romcert.model.history import Start
from romcert.model.linear_form import LinearForm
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
        return None if self._bounds is None else float(self._bounds[0])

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


class LinearStepper:
    """A `Stepper` for single inputs, at a fraction of its cost."""

    def __init__(self, form: LinearForm, start: Vector) -> None:
        from romcert.model.linear_kernels import Stepping, bare, step_once

        stepping = Stepping.of(form)
        self._stepping, self._kernel, self._shape = bare(stepping), step_once, (2, len(start))
        self._state = stepping.state(start if form.readout is None else 0 * form.constant)

    def advance(self, inputs: Matrix) -> Matrix:
        reduced = np.empty(self._shape)
        if not self._kernel(self._stepping, self._state, inputs, reduced):
            shaped(inputs[0], "inputs", "inputs")
            raise Diverged("The prediction diverged: this step overflows.")
        return reduced


class Session:
    """A run that goes on one step at a time, with the states and the bound of `predict`.

    `now` is the latest `Moment`.
    """

    def __init__(
        self, model: Surrogate, certificate: Certificate, start: Start, parameters: Parameters
    ) -> None:
        self._model, self._promise, self._shape = model, certificate.promise, (1, model.input_size)
        first = model.start(start.state)
        self._stepper = _stepper(model, first, start.past, parameters)
        self._checks_inputs = isinstance(self._stepper, Stepper)
        self._tracker = start.tracker(model, certificate, parameters)
        self._spread = None if self._tracker is None else certificate.spread(model)
        self._details = self._spread.width if self._spread and self._spread.blocks else 0
        self.now = self._moment(0, np.empty((0, model.input_size)), first[None])

    def step(self, inputs: ArrayLike = ()) -> Moment:
        """Hold these inputs, (p,), for one time step. A step that raises changes nothing."""
        held = real(inputs, "inputs")[None]
        if self._checks_inputs or held.shape != self._shape:
            held = shaped(np.atleast_1d(held[0]), "inputs", self._shape[1])[None]
        held = np.ascontiguousarray(held)
        self.now = self._moment(self.now.step + 1, held, self._stepper.advance(held))
        return self.now

    def _moment(self, step: int, inputs: Matrix, reduced: Matrix) -> Moment:
        if (tracker := self._tracker) is None:
            return Moment(self._model, step, reduced[-1], self._promise)
        bounds = tracker.advance(inputs, reduced, self._details)[-1]
        return Moment(
            self._model, step, reduced[-1], tracker.end and tracker.note, bounds, self._spread
        )


def _stepper(
    model: Surrogate, start: Vector, past: Matrix | None, parameters: Parameters
) -> Stepper | LinearStepper:
    dynamics = model.dynamics.at(parameters)
    remembers = past is not None or (isinstance(dynamics, Operators) and dynamics.lag)
    form = None if remembers or dynamics.continuous else LinearForm.of(dynamics, {})
    return Stepper(dynamics, start, model.dt, past) if form is None else LinearStepper(form, start)
