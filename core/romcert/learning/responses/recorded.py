"""Step responses as the solver's own runs, which may be on disk."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.learning.responses.measured import Entries, Measured, Responses
from romcert.scratch import PANEL, Table, spans


@dataclass(frozen=True, eq=False)
class Recorded(Measured):
    base_input: Vector
    swings: Vector
    free: Table
    stepped: tuple[list[Table], ...]
    """Entry j has a run for each input, in which its step comes in step j."""
    rounding: Vector

    @property
    def lag(self) -> int:
        return len(self.stepped) - 1

    @property
    def first_steps(self) -> Matrix:
        free = self.free[self.lag + 1]
        return np.reshape([run[self.lag + 1] - free for run in self.stepped[-1]], (-1, len(free)))

    def of(self, entries: Entries) -> Responses:
        free, steps = self.free[:, entries], []
        for start, runs in enumerate(self.stepped):
            steps.append(added := np.zeros((len(runs), *free[start:].shape)))
            for response, run in zip(added, runs, strict=True):
                np.subtract(run[start + 1 :, entries], free[start + 1 :], out=response[1:])
        return Responses(self.base_input, self.swings, free, tuple(steps), self.rounding[entries])


@dataclass(frozen=True, eq=False)
class WithOutputs:
    """The `Table` of a run's entries, and then its outputs."""

    states: Table
    outputs: Matrix

    @classmethod
    def of(cls, states: Table, weights: Matrix) -> "WithOutputs":
        outputs = np.zeros((len(states), len(weights)))
        for entries in spans(states.shape[1], PANEL // len(states)):
            if weights[:, entries].any():
                outputs += states[:, entries] @ weights[:, entries].T
        return cls(states, outputs)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.states.shape[1] + self.outputs.shape[1]

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, key: Any) -> Matrix:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        size = self.states.shape[1]
        if isinstance(columns, slice):
            start, stop, step = columns.indices(self.shape[1])
            if stop <= size:
                return self.states[rows, start:stop:step]
            columns = np.arange(start, stop, step)
        own = columns < size
        both = self.states[rows, columns[own]], self.outputs[rows][..., columns[~own] - size]
        return np.concatenate(both, axis=-1)[..., np.argsort(np.argsort(~own, stable=True))]
