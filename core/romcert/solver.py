"""The one interface through which learning sees a solver, and its in-process implementations."""

import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Literal, Protocol, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector
from romcert.checking import checked_answer, checked_run
from romcert.errors import InvalidInput, RomcertError, SolverError
from romcert.mesh import Mesh
from romcert.scratch import MEMORY, Scratch, Table
from romcert.wire.info import SolverInfo, StateField

Function = Callable[..., ArrayLike | Iterator[ArrayLike]]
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


def answering(solver: Solver) -> Answering:
    return solver if isinstance(solver, Answering) else CheckedSolver.of(solver)


class Description(TypedDict, total=False):
    """The keys of `SolverInfo` that the author of a function may state."""

    name: str
    version: str | None
    fingerprint: str | None
    initial_state: ArrayLike | None
    outputs: ArrayLike | None
    horizon: int | None
    input_range: Sequence[tuple[float, float]] | None
    own_inputs: ArrayLike | None
    input_names: Sequence[str]
    output_names: Sequence[str]
    units: Mapping[str, str]
    fields: Sequence[StateField | Mapping[str, Any]]
    mesh: Mesh | Mapping[str, Any] | None
    parameters: Mapping[str, tuple[float, float]]
    linear: bool
    wrapped: bool
    inputs_at_end: bool
    inputs_at_start: Sequence[float | None]
    queued: bool
    max_batch: int | None
    concurrency: int


class CheckedSolver(Answering):
    """Functions by the method that each serves. They get copies, and their answers are checked."""

    def __init__(
        self, info: SolverInfo, functions: Mapping[str, Function | None], batched: bool = False
    ) -> None:
        self.info, self.batched = info, batched
        self._functions = {name: each for name, each in functions.items() if each is not None}
        self._turn = threading.Semaphore(info.concurrency)

    @staticmethod
    def of(solver: Solver) -> "CheckedSolver":
        """A solver of the user's own class, with its calls checked as a function's are."""
        if isinstance(solver, CheckedSolver):
            return solver

        def method(name: str) -> Function:
            if name == "solve":
                return lambda **values: solver.solve([values])[0]
            return lambda *arrays, **values: getattr(solver, name)(*arrays, values)

        info = info_of(solver)
        return CheckedSolver(info, {name: method(name) for name in info.methods}, batched=True)

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        if method in WHOLE:
            return self.record(method, states, inputs, values, MEMORY)[:]
        function, answers = self._function(method), np.empty((len(inputs), self.info.state_size))
        if method == "solve":
            try:
                self._call(function, [], values, answers[0])
            except SolverError as error:
                where = ", ".join(f"{name} = {value:g}" for name, value in values.items())
                raise SolverError(f"At {where}: {error}") from error
        elif self.batched:
            self._call(function, [states, inputs], values, answers)
        else:
            for *query, answer in zip(states, inputs, answers, strict=True):
                self._call(function, query, values, answer)
        return answers

    def record(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters, scratch: Scratch
    ) -> Table:
        with closing(self.blocks(method, state, inputs, values)) as blocks:
            return scratch.filled(answer_rows(method, len(inputs)), self.info.state_size, blocks)

    def blocks(
        self, method: Method, state: Vector, inputs: Matrix, values: Parameters
    ) -> Generator[Matrix]:
        """The states of a rollout or a run as they come. Each block lasts until the next."""
        function, arrays = self._function(method), [inputs] if method == "run" else [state, inputs]
        with self._turn, _blaming_the_solver():
            answer = function(*[np.array(each, float) for each in arrays], **values)
            yield from checked_run(answer, answer_rows(method, len(inputs)), self.info.state_size)

    def _function(self, method: Method) -> Function:
        if method not in self._functions:
            raise InvalidInput(self.info.lacks(method))
        return self._functions[method]

    def _call(
        self, function: Function, arrays: list[Floats], values: Parameters, out: Floats
    ) -> None:
        with self._turn:
            with _blaming_the_solver():
                answer = function(*[np.array(each, float) for each in arrays], **values)
            out[...] = checked_answer(answer, *out.shape)


@contextmanager
def _blaming_the_solver() -> Iterator[None]:
    try:
        yield
    except RomcertError:
        raise
    except (Exception, SystemExit) as error:
        raise SolverError(f"The solver raised {type(error).__name__}: {error}") from error


class FunctionSolver(CheckedSolver):
    """A solver made of a Python function that takes one time step.

    The functions may change their arguments, and reuse the arrays that they return.

    step: `step(x, u, **parameters)` gets the state, (N,), and the inputs, (p,), and gives the next
        state.
    state_size, input_size, dt: N, p and the time that one step takes.
    rollout: `rollout(x, U)` gives the (K, N) states after each step of one run. It may yield
        them, as the function of a `RunSolver` may.
    rhs: `rhs(x, u)` gives the time derivative.
    batched: True if `step` and `rhs` take many states and inputs at once, one in each row.
    name: The solver's name. Default: that of `step`.
    version: A text that you change whenever the answers may change. With one, jobs share answers.
    fingerprint: In place of a version, a text such as a hash of the program. A job that resumes
        under another one starts afresh.
    initial_state: (N,). Default: zero.
    outputs: (q, N): each row weighs the entries of the state, to give one output.
    horizon, input_range: The defaults of each job. The range has a pair for each input.
    own_inputs: (K, p): a signal to train on if there is no range, and to predict by default.
    input_names, output_names: With units, as in `["cpu [W]", "ambient [K]"]`.
    units: Of each parameter, and of time: `{"k": "W/(m K)", "time": "s"}`.
    fields: Named parts of the state, in order: `{"name", "size", "unit", "scale"}`. One that lies
        on the mesh also has `"on": "nodes"` or `"cells"`, and may have `"components"` and `"ids"`.
    mesh: `{"points": (nodes, 3), "blocks": [{"shape": "hexahedron", "nodes": (cells, 8)}]}`.
    parameters: The allowed range of each: `{"k": (0.1, 1)}`.
    linear: Your promise that it is linear at any load, so that jobs skip the tests of that.
    wrapped: Each step restarts a program, so the restart check is required.
    inputs_at_end: It takes a changing input at the end of each step, as implicit codes do.
    inputs_at_start: If the inputs at time 0 matter: each one's, or None if it is the first step's.
    queued: Each call first waits in a cluster's queue, so its duration says little.
    max_batch: The most rows in one request to a worker that serves it.
    concurrency: How many threads may call it at once. Default: 1.
    """

    def __init__(
        self,
        step: Function,
        *,
        state_size: int,
        input_size: int,
        dt: float,
        rollout: Function | None = None,
        rhs: Function | None = None,
        batched: bool = False,
        **info: Unpack[Description],
    ) -> None:
        sizes = {"state_size": state_size, "input_size": input_size, "dt": dt}
        offers = {"rollout": rollout is not None, "rhs": rhs is not None}
        functions = {"step": step, "rollout": rollout, "rhs": rhs}
        super().__init__(_described(self, step, {**sizes, **offers, **info}), functions, batched)


class RunSolver(CheckedSolver):
    """A solver that only runs from its own start, made of `run(U, **parameters) -> states`.

    U is (K, p), for any K. The states are (K + 1, N): row 0 is the start, and row k + 1 follows
    from the inputs up to `U[k]`. They may be the whole field, or only a few probes of it.

    `run` may return them as an array, which may be memory-mapped, or yield them one at a time or
    in blocks. A run then need not fit in memory.

    The keywords are those of `FunctionSolver`, without `rollout`, `rhs` and `batched`. Here
    `max_batch` is the most steps in a run.
    """

    def __init__(
        self,
        run: Function,
        *,
        state_size: int,
        input_size: int,
        dt: float,
        **info: Unpack[Description],
    ) -> None:
        sizes = {"state_size": state_size, "input_size": input_size, "dt": dt}
        super().__init__(_described(self, run, {**sizes, **info, "restarts": False}), {"run": run})


class SteadySolver(CheckedSolver):
    """A solver with no time, made of `solve(**parameters) -> state`, (N,). Loads are parameters.

    The keywords are those of `FunctionSolver` that need no time and no input. With `concurrency`,
    that many threads solve at once.
    """

    def __init__(self, solve: Function, *, state_size: int, **info: Unpack[Description]) -> None:
        super().__init__(
            _described(self, solve, {"state_size": state_size, **info}), {"solve": solve}
        )


def _described(solver: object, function: Function, keys: dict[str, Any]) -> SolverInfo:
    if unknown := keys.keys() - SolverInfo.model_fields.keys():
        raise InvalidInput(f"{type(solver).__name__} has no option {min(unknown)!r}.")
    info = SolverInfo.parsed({"name": getattr(function, "__name__", "solver"), **keys}, "solver")
    if info.steady != isinstance(solver, SteadySolver):
        raise InvalidInput("A SteadySolver takes no `dt`, and any other needs a positive one.")
    return info
