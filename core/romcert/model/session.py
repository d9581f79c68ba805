"""A prediction that goes on one step at a time, for control loops and co-simulation."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Matrix, Parameters, Vector, real, shaped
from romcert.model.certificates import Certificate
from romcert.model.dynamics import Stepper
from romcert.model.history import Start
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False)
class Moment:
    """One step of a `Run`, with the same names."""

    model: Surrogate = field(repr=False)
    step: int
    time: float
    reduced: Vector
    outputs: Vector | None
    error_bound: float | None
    output_bound: Vector | None
    note: str | None

    def state(self) -> Floats:
        return self.model.frame.expand(self.reduced)


class Session:
    """It carries the model's memory and its past error along. `now` is the latest moment."""

    def __init__(
        self, model: Surrogate, certificate: Certificate, start: Start, parameters: Parameters
    ) -> None:
        self._model, self._promise = model, certificate.promise
        dynamics = model.dynamics.at(parameters)
        self._stepper = Stepper(dynamics, model.start(start.state), model.dt, start.past)
        self._tracker = start.tracker(model, certificate, parameters)
        self.now = self._advance(np.empty((0, model.input_size)), 0)

    def step(self, inputs: ArrayLike = ()) -> Moment:
        """Hold these inputs, (p,), for one time step. A step that raises changes nothing."""
        held = shaped(np.atleast_1d(real(inputs, "inputs")), "inputs", self._model.input_size)
        self.now = self._advance(held[None], self.now.step + 1)
        return self.now

    def _advance(self, inputs: Matrix, step: int) -> Moment:
        model, reduced = self._model, self._stepper.advance(inputs)
        known = model, step, step * model.dt, reduced[-1], model.observe(reduced[-1])
        if self._tracker is None:
            return Moment(*known, None, None, self._promise)
        bounds = self._tracker.advance(inputs, reduced)[-1]
        on_outputs = None if model.outputs is None else bounds[1:]
        return Moment(*known, float(bounds[0]), on_outputs, self._tracker.note)
