"""Solvers made of a user's Python functions."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from romcert.checking import CheckedSolver, Function
from romcert.errors import InvalidInput
from romcert.mesh import Mesh
from romcert.wire.info import SolverInfo, StateField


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
