"""Where a prediction starts: a state and, for a model with memory, the steps before it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Matrix, Parameters, Vector, as_signal, finite, shaped
from romcert.errors import InvalidInput
from romcert.model.certificates import Certificate
from romcert.model.certificates.base import Tracker
from romcert.model.surrogate import Surrogate

History: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
"""States, the oldest first, or `{"states", "inputs"}`."""


@dataclass(frozen=True, eq=False)
class Start:
    state: Vector
    past: Matrix | None
    """For `Dynamics.advance`."""

    @classmethod
    def at(cls, model: Surrogate, state: Vector) -> "Start":
        """With no history. Away from its own start, a model that needs one takes it as rest."""
        if model.past is None or np.array_equal(state, model.initial_state):
            return cls(state, model.past)
        past = model.past.copy()
        past[:, : model.rank] = model.start(state)
        return cls(state, past)

    @classmethod
    def after(cls, model: Surrogate, history: History, state: Vector | None) -> "Start":
        """The history leads up to `state` or, without one, ends with the start."""
        states, inputs = _arrays(model, history)
        stepwise = inputs is not None and len(inputs) == len(states)
        if state is not None and (stepwise or not np.array_equal(state, states[-1])):
            states = np.vstack([states, state])
        steps, lag = len(states) - 1, model.dynamics.lag
        if not lag or not steps:
            return cls.at(model, states[-1])
        inputs = np.empty((steps, 0)) if inputs is None else inputs
        if inputs.shape[1] != model.input_size or len(inputs) not in (steps, steps + 1):
            raise InvalidInput(
                f"A history of {steps} steps needs as many inputs: "
                'give history={"states": ..., "inputs": ...}.'
            )
        rows = np.hstack([model.start(states[:-1]), inputs[:steps]])
        if model.past is not None and steps < lag:
            raise InvalidInput(f"The history has {steps} step(s), but the model remembers {lag}.")
        return cls(states[-1], model.dynamics.remember(rows[:0], rows))

    def tracker(
        self, model: Surrogate, certificate: Certificate, values: Parameters
    ) -> Tracker | None:
        tracker = certificate.tracker(model, self.state, values)
        if tracker is not None and self.past is not None:
            tracker.end = 0, "it is certified only for runs that start without a history"
        return tracker


def starts(model: Surrogate, given: ArrayLike | None, batch: tuple[int, ...] = ()) -> Floats:
    """The model's own initial state, one value for all entries, one state, or one for each run."""
    if given is None:
        return model.initial_state
    states = finite(given, "initial_state")
    states = states if states.ndim else np.full(model.state_size, states)
    return shaped(states, "initial_state", *(batch if states.ndim > 1 else ()), model.state_size)


def start_of(model: Surrogate, initial_state: ArrayLike | None, history: History | None) -> Start:
    state = starts(model, initial_state)
    if history is None:
        return Start.at(model, state)
    return Start.after(model, history, None if initial_state is None else state)


def _arrays(model: Surrogate, history: History) -> tuple[Matrix, Matrix | None]:
    parts = history if isinstance(history, Mapping) else {"states": history}
    if "states" not in parts or parts.keys() - {"states", "inputs"}:
        raise InvalidInput('A history is an array of states, or {"states": ..., "inputs": ...}.')
    states = as_signal(parts["states"], "history", model.state_size)
    if not len(states):
        raise InvalidInput("The history holds no state.")
    if "inputs" not in parts or not model.input_size:
        return states, None
    return states, as_signal(parts["inputs"], "The history's inputs", model.input_size)
