"""The runs that a job trains, validates and calibrates on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from romcert import limits
from romcert.arrays import Floats, Matrix, Vector, as_signal, shaped
from romcert.errors import InvalidInput
from romcert.journal import Journal, pinned
from romcert.signals import Declared
from romcert.spec.groups import Training
from romcert.spec.values import Run, Scenario
from romcert.wire.info import SolverInfo


@dataclass(frozen=True, eq=False)
class Experiment:
    """A run. `parameters` holds only the values that the user gave it."""

    inputs: Matrix
    initial_state: Vector
    parameters: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Resolver:
    """Turns the signals and states of a spec into experiments that fit a solver."""

    info: SolverInfo
    spec: Training
    journal: Journal | None = None

    def initial_states(self) -> Matrix:
        size, given = self.info.state_size, self.spec.initial_state
        given = self.info.initial_state if given is None else given
        if given is None:
            return np.zeros((1, size))
        if given.ndim == 0:
            return np.full((1, size), given)
        if given.ndim == 1 or not len(given):
            return shaped(given, "initial_state", size)[None]
        return shaped(given, "initial_state", "runs", size)

    def signals(
        self, given: Sequence[Floats | Declared], name: str, rng: Generator
    ) -> list[Matrix]:
        self._require_room(given, name)
        signals = []
        for index, each in enumerate(given):
            if isinstance(each, np.ndarray):
                signals.append(self._signal(each, f"{name}[{index}]"))
                continue
            more = each.sample(self._declared_steps(), self.info.input_size, self.info.dt, rng)
            if self.journal is not None:
                more = list(pinned(self.journal, f"{name}[{index}]", np.array(more)))
            signals += more
        return signals

    def paired(self, signals: list[Matrix], states: Matrix) -> list[Experiment]:
        """One signal or one state serves all runs; otherwise they pair up in order."""
        runs = max(len(signals), len(states))
        if {len(signals), len(states)} - {1, runs}:
            raise InvalidInput(
                f"There are {len(signals)} input signals for {len(states)} initial states. "
                "Give as many of each, or only one of either."
            )
        return [Experiment(signals[i % len(signals)], states[i % len(states)]) for i in range(runs)]

    def runs(
        self, given: Sequence[Run], name: str, training: list[Experiment], rng: Generator
    ) -> list[Experiment]:
        """Validation or calibration runs. What one leaves open comes from a random training run."""
        self._require_room(
            [each.inputs if isinstance(each, Scenario) else each for each in given], name
        )
        found = []
        for index, each in enumerate(given):
            run = each if isinstance(each, Scenario) else Scenario.model_construct(inputs=each)
            state, place = run.initial_state, f"{name}[{index}]"
            if state is not None:
                state = shaped(state, f"{place}.initial_state", self.info.state_size)
            for signal in [None] if run.inputs is None else self.signals([run.inputs], place, rng):
                like = training[rng.integers(len(training))]
                inputs = like.inputs if signal is None else signal
                start = like.initial_state if state is None else state
                found.append(Experiment(inputs, start, dict(run.parameters)))
        return found

    def input_range(self) -> Matrix | None:
        """(2, p): the lowest and the highest value of each input."""
        given, size = self.spec.input_range, self.info.input_size
        if given is None:
            return None
        pairs = np.tile(given, (size, 1)) if given.shape == (2,) else given
        box = shaped(pairs, "input_range", size, 2).T
        if (box[0] > box[1]).any():
            raise InvalidInput("input_range holds (low, high) pairs, but a low is above its high.")
        return box

    def _require_room(self, given: Sequence[Floats | Declared | None], name: str) -> None:
        """Before any is drawn. None stands for a training signal, which takes no more room."""
        runs = values = 0
        for each in given:
            if each is None or isinstance(each, np.ndarray):
                runs, values = runs + 1, values + (0 if each is None else each.size)
            else:
                steps = each.steps or self._declared_steps() or 0
                runs, values = runs + each.runs, values + each.runs * steps * self.info.input_size
        limits.within(limits.SIGNALS, runs, f"The number of signals in {name}")
        limits.within(limits.ARRAY_BYTES, 8 * values, f"The size of {name} in bytes")

    def _signal(self, values: Floats, name: str) -> Matrix:
        if values.ndim == 0:
            raise InvalidInput(f"{name} is one number. Give a list of signals: inputs=[U1, U2].")
        signal = as_signal(values, name, self.info.input_size)
        limits.within(limits.HORIZON, len(signal), f"The number of steps in {name}")
        if not len(signal):
            raise InvalidInput(f"{name} has no steps.")
        return signal

    def _declared_steps(self) -> int | None:
        lengths = [
            len(np.atleast_1d(each)) if isinstance(each, np.ndarray) else each.steps or 0
            for each in self.spec.inputs
        ]
        return self.spec.horizon or max(lengths, default=0) or None


def spanning_signals(box: Matrix, steps: int, rng: Generator) -> list[Matrix]:
    """Signals that stand for all in the box: its ends, and jumps at every pace."""
    signals = [np.tile(end, (steps, 1)) for end in box]
    # Six paces leave about a factor of three between them, and the slowest still jumps twice.
    for index, hold in enumerate(np.geomspace(1, max(steps / 3, 1), 6).astype(int)):
        shares = rng.random((-(-steps // hold), box.shape[1]))
        # The ends drive the state farthest, but only values between them show a bend.
        levels = np.where(shares < 0.5, *box) if index % 2 else box[0] + shares * (box[1] - box[0])
        signals.append(np.repeat(levels, hold, axis=0)[:steps])
    return signals
