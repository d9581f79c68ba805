"""A solver together with the runs that train and test a model of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from romcert.arrays import Indices, Matrix, Vector, as_signal
from romcert.errors import InvalidInput
from romcert.function_solvers import FunctionSolver
from romcert_solvers.linear import LinearSystem
from romcert_solvers.stepping import Stepper, stepping


@dataclass(frozen=True)
class Problem:
    """Signals are (K, p). A problem with no input has p = 0, and varies its initial state."""

    solver: FunctionSolver
    training_inputs: list[Matrix]
    test_input: Matrix
    draw_signal: Callable[[Generator], Matrix] | None = None
    draw_state: Callable[[Generator], Vector] | None = None
    observed: Indices | None = None

    @property
    def training_input(self) -> Matrix:
        return self.training_inputs[0]

    def signals(self, count: int, seed: int) -> list[Matrix]:
        """Random signals of the problem's family. Seed 0 gives the training ones, 1 the test."""
        if self.draw_signal is None:
            raise InvalidInput(f"{self.solver.info.name} has no family of signals.")
        return draws(self.draw_signal, count, seed)

    def initial_states(self, count: int, seed: int) -> Matrix:
        """Random initial states, (count, N). Train on seed 0; seed 1 starts with the solver's."""
        if self.draw_state is None:
            raise InvalidInput(f"{self.solver.info.name} has no family of initial states.")
        return np.array(draws(self.draw_state, count, seed))

    def run(
        self, inputs: Matrix, initial_state: Vector | None = None, **parameters: float
    ) -> Matrix:
        """The solver's own trajectory, (K + 1, N)."""
        info = self.solver.info
        start = info.initial_state if initial_state is None else initial_state
        start = np.zeros(info.state_size) if start is None else start
        signal = as_signal(inputs, "inputs", info.input_size)
        return np.vstack([start, self.solver.rollout(start, signal, parameters)])


@dataclass(frozen=True, kw_only=True)
class LinearProblem(Problem):
    """A problem whose step is `A x + B u`. Both are dense: ask for them at small sizes only."""

    system: LinearSystem

    @cached_property
    def _matrices(self) -> tuple[Matrix, Matrix]:
        return self.system.step_matrices()

    @property
    def A(self) -> Matrix:
        return self._matrices[0]

    @property
    def B(self) -> Matrix:
        return self._matrices[1]


def draws(draw: Callable[[Generator], Matrix], count: int, seed: int) -> list[Matrix]:
    rng = np.random.default_rng(seed)
    return [draw(rng) for _ in range(count)]


def times(steps: int, dt: float) -> Matrix:
    """The time at the start of each step, (K, 1)."""
    return dt * np.arange(steps, dtype=np.float64)[:, None]


def forward_euler(rhs: Stepper, dt: float, **info: Any) -> FunctionSolver:
    def step(states: Matrix, inputs: Matrix, /, **parameters: float) -> Matrix:
        return states + dt * rhs(states, inputs, **parameters)

    return stepping(step, dt=dt, rhs=rhs, **info)


def driven(
    solver: FunctionSolver,
    draw: Callable[[Generator], Matrix],
    runs: int,
    observed: Indices | None = None,
) -> Problem:
    """A problem whose runs differ in their input."""
    return Problem(solver, draws(draw, runs, 0), draws(draw, 1, 1)[0], draw, observed=observed)


def released(
    rhs: Stepper, draw: Callable[[Generator], Vector], runs: int, steps: int, **info: Any
) -> Problem:
    """A problem whose runs have no input, and differ in their initial state."""
    (start,) = draws(draw, 1, 1)
    solver = forward_euler(rhs, state_size=len(start), input_size=0, initial_state=start, **info)
    nothing = np.empty((steps, 0))
    return Problem(solver, [nothing] * runs, nothing, draw_state=draw)


def trained_on_noise(solver: FunctionSolver, steps: int) -> Problem:
    """Trained on values drawn from [0, 4] at each step, and tested on `1 + sin(2πt)`."""

    def draw(rng: Generator) -> Matrix:
        return rng.uniform(0, 4, (steps, 1))

    test = 1 + np.sin(2 * np.pi * times(steps, solver.info.dt))
    return Problem(solver, draws(draw, 1, 0), test, draw)
