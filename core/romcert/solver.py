"""The one interface through which learning sees a solver."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal, Protocol

import numpy as np

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.scratch import Scratch, Table
from romcert.wire.info import SolverInfo

Method = Literal["step", "rhs", "rollout", "run", "solve"]
WHOLE = ("rollout", "run")
"""The methods whose steps are taken without a restart."""

OWN_START: Vector = np.empty(0)
"""The state in a query for a `run`, which takes none."""
NO_ROW: Matrix = np.empty((1, 0))
"""The states and the inputs in a query for a `solve`, which counts as one step."""


class Solver(Protocol):
    """What a solver class of your own must offer: `info`, and the methods that `info` announces.

    Most users need only `FunctionSolver`, `RunSolver` or `SteadySolver`. Each method returns new,
    finite rows, or raises `SolverError`.
    """

    @property
    def info(self) -> SolverInfo:
        """Its sizes and abilities, as a `SolverInfo`."""

    def step(
        self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        """If `info.restarts`, advance each row one time step: (q, N), (q, p) -> (q, N)."""

    def rollout(
        self, state: Vector, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        """If `info.rollout`, the state after each step of one run: (N,), (K, p) -> (K, N)."""

    def rhs(self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        """If `info.rhs`, the time derivative at each row: (q, N), (q, p) -> (q, N)."""

    def run(self, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        """Unless `info.restarts`, its own start and each state after it: (K, p) -> (K + 1, N)."""

    def solve(self, sets: Sequence[Parameters]) -> Matrix:
        """If `info.steady`, the state for each set of parameters: (q, N)."""


class Answering:
    """A `Solver` whose kinds of query all go to `answer`."""

    info: SolverInfo

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        """For a rollout, `states` is the first state, and for a run it is `OWN_START`."""
        raise NotImplementedError

    def record(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters, scratch: Scratch
    ) -> Table:
        """The answer to a rollout or a run. It goes to `scratch` as it comes, if it can."""
        return self.answer(method, state, inputs, values)

    def step(
        self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        return self.answer("step", states, inputs, parameters)

    def rhs(self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        return self.answer("rhs", states, inputs, parameters)

    def rollout(
        self, state: Vector, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        return self.answer("rollout", state, inputs, parameters)

    def run(self, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        return self.answer("run", OWN_START, inputs, parameters)

    def solve(self, sets: Sequence[Parameters]) -> Matrix:
        """As many at once as `info.concurrency` allows."""
        one = partial(self.answer, "solve", NO_ROW, NO_ROW)
        if min(self.info.concurrency, len(sets)) == 1:  # some codes work only in the main thread
            return np.vstack([one(values) for values in sets])
        with ThreadPoolExecutor(self.info.concurrency) as threads:
            return np.vstack(list(threads.map(one, sets)))


def answer_rows(method: str, steps: int) -> int:
    """One for each step. A run has one more, for its start."""
    return steps + (method == "run")


def info_of(solver: Solver) -> SolverInfo:
    """Refuse what users pass in a solver's place."""
    info = getattr(solver, "info", None)
    if not isinstance(info, SolverInfo) or not hasattr(solver, info.methods[0]):
        raise InvalidInput(
            f"A {type(solver).__name__} is no solver. Wrap a function in `romcert.FunctionSolver`, "
            "`romcert.RunSolver` or `romcert.SteadySolver`. For a worker, use "
            "`romcert_client.Client` or the `romcert` command."
        )
    return info


def chained(step: Callable[[Matrix, Matrix], Floats], state: Vector, inputs: Matrix) -> Matrix:
    """The state after each input, with every step restarted from the answer before."""
    states = np.empty((len(inputs), len(state)))
    for k in range(len(inputs)):
        states[k] = step(np.array([states[k - 1] if k else state]), inputs[k : k + 1])
    return states
