"""The one interface through which learning sees a solver, and its in-process implementation."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector, shaped
from romcert.errors import InvalidInput, RomcertError, SolverError
from romcert.wire.info import SolverInfo, StateField

Function = Callable[..., ArrayLike]
Method = Literal["step", "rhs", "rollout"]


class Solver(Protocol):
    """A time stepper. Each method raises `SolverError`, or gives away finite rows."""

    @property
    def info(self) -> SolverInfo: ...

    def step(
        self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        """Advance each row one time step: (q, N), (q, p) -> (q, N)."""

    def rollout(
        self, state: Vector, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        """If `info.rollout`, the state after each step of one run: (N,), (K, p) -> (K, N)."""

    def rhs(self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        """If `info.rhs`, the time derivative at each row: (q, N), (q, p) -> (q, N)."""


class Answering:
    """A `Solver` whose three kinds of query all go to `answer`."""

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        """One row for each row of `inputs`. For a rollout, `states` is the first state."""
        raise NotImplementedError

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


def info_of(solver: Solver) -> SolverInfo:
    """Refuse what users pass in a solver's place."""
    if not hasattr(solver, "step") or not isinstance(getattr(solver, "info", None), SolverInfo):
        raise InvalidInput(
            f"A {type(solver).__name__} is no solver. Wrap a function in `romcert.FunctionSolver`. "
            "For a worker, use `romcert_client.Client` or the `romcert` command."
        )
    return solver.info


def chained(step: Callable[[Matrix, Matrix], Floats], state: Vector, inputs: Matrix) -> Matrix:
    """The state after each input, with every step restarted from the answer before."""
    states = np.empty((len(inputs), len(state)))
    for k in range(len(inputs)):
        states[k] = step(np.array([states[k - 1] if k else state]), inputs[k : k + 1])
    return states


def checked_answer(answer: object, *shape: int) -> Floats:
    """A solver's answer as a finite array of this shape, or the `SolverError` that says why not."""
    try:
        return shaped(answer, "The solver's answer", *shape)
    except InvalidInput as error:
        raise SolverError(str(error)) from None


class Description(TypedDict, total=False):
    """The keys of `SolverInfo` that the author of a function may state."""

    name: str
    version: str | None
    fingerprint: str | None
    initial_state: ArrayLike | None
    outputs: ArrayLike | None
    input_names: Sequence[str]
    output_names: Sequence[str]
    units: Mapping[str, str]
    fields: Sequence[StateField | Mapping[str, Any]]
    parameters: Mapping[str, tuple[float, float]]
    linear: bool
    wrapped: bool
    max_batch: int | None
    concurrency: int


class FunctionSolver(Answering):
    """A solver made of `step(x, u, **parameters) -> next x`.

    The functions may change their arguments and reuse their results.

    state_size, input_size, dt: N, p and the time that one step takes.
    rollout: `rollout(x, U)` gives the (K, N) states after each step of one run.
    rhs: `rhs(x, u)` gives the time derivative.
    batched: `step` and `rhs` take all rows at once.
    name: Default: that of `step`.
    version: Changes whenever the answers may change. Only with one do jobs share stored answers.
    fingerprint: In place of a version, it changes with some of what the answers depend on.
    initial_state: (N,). Default: zero.
    outputs: A matrix with one row for each output.
    input_names, output_names: With units, as in `["cpu [W]", "ambient [K]"]`.
    units: Of each parameter, and of time: `{"k": "W/(m K)", "time": "s"}`.
    fields: Named parts of the state, in order: `{"name", "size", "unit", "scale"}`.
    parameters: The allowed range of each: `{"k": (0.1, 1)}`.
    linear: It is affine in state and input by construction, so that need not be tested.
    wrapped: Each step restarts a program, so the restart check is required.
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
        if unknown := info.keys() - SolverInfo.model_fields.keys():
            raise InvalidInput(f"FunctionSolver has no option {min(unknown)!r}.")
        sizes = {"state_size": state_size, "input_size": input_size, "dt": dt}
        offers = {"rollout": rollout is not None, "rhs": rhs is not None}
        name = getattr(step, "__name__", "solver")
        self.info = SolverInfo.parsed({"name": name, **sizes, **offers, **info}, "solver")
        self._functions = {"step": step, "rollout": rollout, "rhs": rhs}
        self.batched = batched
        self._turn = threading.Semaphore(self.info.concurrency)

    @classmethod
    def of(cls, solver: Solver) -> Self:
        """A solver of the user's own class, with its calls checked as a function's are."""

        def method(name: str) -> Function:
            return lambda x, u, /, **values: getattr(solver, name)(x, u, values)

        info = dict(info_of(solver))
        info |= {name: method(name) if info[name] else None for name in ("rollout", "rhs")}
        return cls(method("step"), batched=True, **info)

    def answer(self, method: Method, states: Floats, inputs: Matrix, values: Parameters) -> Matrix:
        answers = np.empty((len(inputs), self.info.state_size))
        if self.batched or method == "rollout":
            self._call(method, states, inputs, values, answers)
        else:
            for state, row, answer in zip(states, inputs, answers, strict=True):
                self._call(method, state, row, values, answer)
        return answers

    def _call(self, name: str, x: Floats, u: Floats, values: Parameters, out: Floats) -> None:
        function = self._functions[name]
        if function is None:
            raise InvalidInput(f"The solver {self.info.name!r} offers no {name}.")
        with self._turn:
            try:
                answer = function(np.array(x, float), np.array(u, float), **values)
            except RomcertError:
                raise
            except (Exception, SystemExit) as error:
                raise SolverError(f"The solver raised {type(error).__name__}: {error}") from error
            out[...] = checked_answer(answer, *out.shape)
