"""What the kinds share that take a program's own deck as it is."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from romcert import limits
from romcert.arrays import Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.function_solvers import FunctionSolver, RunSolver, SteadySolver
from romcert.mesh import Mesh
from romcert.schema import Record
from romcert.solver import NO_ROW, Solver
from romcert.system import Quantity
from romcert.wire.info import StateField
from romcert_solvers.adapters.base import Kind
from romcert_solvers.adapters.blocks import only
from romcert_solvers.adapters.outputs import Output, Selection, announced
from romcert_solvers.adapters.workspace import Launch


class Varied(Record):
    """An input or a parameter. Each kind adds the keys that say where it is in the deck."""

    unit: str = ""
    range: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("a `range` is [low, high]")
        return self


class Probe(Output):
    point: tuple[float, float, float] | None = None


class DeckLaunch(Launch):
    """The kind knows its program."""

    command: list[str] = []


@dataclass(frozen=True)
class Clock:
    increment: float
    """The program's own step."""
    substeps: int
    steps: int
    """The model's. They cover the deck's period."""

    def times(self, increments: int) -> Vector:
        """The start, and the end of each."""
        return self.increment * np.arange(increments + 1.0)


class Case(Protocol):
    """A deck that has been read."""

    fields: list[StateField]
    mesh: Mesh
    sources: list[Path]
    clock: Clock | None
    """None if it is steady."""
    start: Vector
    restarts: bool
    """The fields are all that it carries from step to step."""
    inputs: Mapping[str, Varied]

    def own_inputs(self, times: Vector) -> Matrix:
        """What the deck gives its inputs at these ends of its increments."""

    def first_inputs(self, increment: float) -> Matrix:
        """(2, p): the deck's at time 0 and one increment later. Empty if time 0 has no effect."""

    def states(self, start: Vector | None, inputs: Matrix, values: Parameters) -> Iterator[Vector]:
        """One launch, with a row of inputs for each increment: the state after each step."""

    def select(self, output: Any, field: StateField) -> Selection: ...


class Deck(Kind):
    dt: PositiveFloat | None = None
    """In place of the deck's."""
    substeps: PositiveInt = 1
    restarts: bool = True
    """If false, it runs only from its own start, even where it could restart."""
    run: DeckLaunch = Field(default_factory=DeckLaunch)
    inputs: Mapping[str, Varied] = {}
    parameters: Mapping[str, Varied] = {}
    outputs: Mapping[str, Probe] = {}

    @model_validator(mode="after")
    def _has_its_ranges(self) -> Self:
        for name in (name for name, each in self.parameters.items() if not each.range):
            raise ValueError(f"the parameter {name!r} needs a `range`")
        open_ended = [name for name, each in self.inputs.items() if not each.range]
        if 0 < len(open_ended) < len(self.inputs):
            raise ValueError(f"other inputs have a `range`, so {open_ended[0]!r} needs one too")
        return self

    def read(self, folder: Path, resources: ExitStack) -> Case:
        raise NotImplementedError

    def open(self, folder: Path, resources: ExitStack) -> Solver:
        case = self.read(folder, resources)
        info = self._described(case)
        if (clock := case.clock) is None:
            return SteadySolver(lambda **values: only(case.states(None, NO_ROW, values)), **info)
        info |= _in_time(case, clock)

        def rollout(start: Vector | None, inputs: Matrix, /, **values: float) -> Iterator[Vector]:
            return case.states(start, inputs.repeat(clock.substeps, axis=0), values)

        def run(inputs: Matrix, /, **values: float) -> Iterator[Vector]:
            yield case.start
            yield from rollout(None, inputs, **values)

        if not (case.restarts and self.restarts):
            return RunSolver(run, **info)
        return FunctionSolver(
            lambda x, u, /, **values: only(rollout(x, u[None], **values)),
            rollout=rollout,
            wrapped=True,
            **info,
        )

    def clock(self, increment: float, period: float) -> Clock:
        """From the deck's own increment and period."""
        if not (increment > 0 and period > 0):
            raise InvalidInput(f"The deck steps by {increment:g} over a period of {period:g}.")
        increment = self.dt / self.substeps if self.dt else increment
        # Decks round their step, as in 0.333333. A last, shorter step becomes a whole one.
        steps = math.ceil(min(period / (increment * self.substeps) - 1e-3, 1e18))
        limits.within(limits.HORIZON, steps * self.substeps, "The deck's number of increments")
        return Clock(increment, self.substeps, max(steps, 1))

    def require_steady(self) -> None:
        for key in sorted(self.model_fields_set & {"dt", "substeps", "inputs"}):
            raise InvalidInput(
                f"The deck is steady, so it takes no `{key}`. Its loads are `parameters`."
            )

    def _described(self, case: Case) -> dict[str, Any]:
        units = {name: each.unit for name, each in self.parameters.items() if each.unit}
        return {
            **self.identity(case.sources),
            **announced(self.outputs, case.fields, case.select),
            "state_size": sum(each.size for each in case.fields),
            "fields": case.fields,
            "mesh": case.mesh,
            "parameters": {name: each.range for name, each in self.parameters.items()},
            "units": self.units | units,
            "queued": self.run.slurm is not None,
        }


def _in_time(case: Case, clock: Clock) -> dict[str, Any]:
    inputs = case.inputs
    own = case.own_inputs(clock.times(clock.steps * clock.substeps)[1:])
    held = own[:: clock.substeps]
    # A signal that changes within a step is not one that the model can follow.
    followed = np.array_equal(held.repeat(clock.substeps, axis=0), own)
    return {
        "dt": clock.increment * clock.substeps,
        "horizon": clock.steps,
        "initial_state": case.start,
        "input_size": len(inputs),
        "input_names": [Quantity(name, each.unit).label for name, each in inputs.items()],
        "input_range": [each.range for each in inputs.values() if each.range] or None,
        "own_inputs": held if followed else None,
        "inputs_at_end": clock.substeps == 1,
        "inputs_at_start": [_at_time_zero(each) for each in case.first_inputs(clock.increment).T],
    }


def from_time_zero(own: Vector, signal: Vector) -> Vector:
    """An input at time 0, where a program may take its first acceleration or flux, and after."""
    start = _at_time_zero(own)
    return np.append(signal[:1] if start is None else start, signal)


def _at_time_zero(own: Vector) -> float | None:
    """`own` is the deck's at time 0 and one increment later. A load that rises from its first
    value keeps that value. One that is on from the start stays so at any other level: None."""
    return None if own[0] == own[1] != 0 else float(own[0])


def listed(names: Sequence[str]) -> str:
    """For an error that shows what there is to choose from."""
    return ", ".join([*names[:20], "..."][: min(len(names), 21)]) or "none"
