"""The one interface through which learning sees a solver, and its in-process implementation."""

import threading
from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector, shaped
from romcert.errors import InvalidInput, RomcertError, SolverError
from romcert.schema import validating
from romcert.wire.info import SolverInfo

Function = Callable[..., ArrayLike]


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


class FunctionSolver:
    """A solver made of `step(x, u, **parameters) -> next x`.

    `rollout(x, U)` gives the (K, N) states after each step, and `rhs(x, u)` the time derivative.
    With `batched`, `step` and `rhs` take all rows at once. Other keywords go to `SolverInfo`.

    The functions may change their arguments and reuse their results. They are called one at a
    time unless `concurrency` is above 1.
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
        **info: Any,
    ) -> None:
        if unknown := info.keys() - SolverInfo.model_fields.keys():
            raise InvalidInput(f"FunctionSolver has no option {min(unknown)!r}.")
        with validating("solver"):
            self.info = SolverInfo(
                state_size=state_size,
                input_size=input_size,
                dt=dt,
                rollout=rollout is not None,
                rhs=rhs is not None,
                **{"name": getattr(step, "__name__", "solver"), **info},
            )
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

    def step(
        self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        return self._each_row("step", states, inputs, parameters)

    def rhs(self, states: Matrix, inputs: Matrix, parameters: Parameters = NO_PARAMETERS) -> Matrix:
        return self._each_row("rhs", states, inputs, parameters)

    def rollout(
        self, state: Vector, inputs: Matrix, parameters: Parameters = NO_PARAMETERS
    ) -> Matrix:
        answers = np.empty((len(inputs), self.info.state_size))
        self._call("rollout", state, inputs, parameters, answers)
        return answers

    def _each_row(self, name: str, states: Matrix, inputs: Matrix, values: Parameters) -> Matrix:
        answers = np.empty((len(states), self.info.state_size))
        if self.batched:
            self._call(name, states, inputs, values, answers)
        else:
            for state, row, answer in zip(states, inputs, answers, strict=True):
                self._call(name, state, row, values, answer)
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
