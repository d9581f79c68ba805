"""What a job leaves unsaid because its snapshots show it."""

import numpy as np

from romcert import limits
from romcert.arrays import finite
from romcert.errors import InvalidInput
from romcert.spec import JobSpec
from romcert.wire.info import SolverInfo


def completed(info: SolverInfo | None, spec: JobSpec) -> tuple[SolverInfo, JobSpec]:
    """Fill in what follows from the snapshots."""
    given, filled = spec.snapshots, dict[str, object]()
    if any(each.states.ndim != 2 or not each.states.size for each in given):
        raise InvalidInput("Each snapshot array needs one row for each step: (steps + 1, N).")
    if not spec.inputs and (signals := [each.inputs for each in given if each.inputs is not None]):
        filled["inputs"] = signals
    if given and not spec.inputs and not spec.horizon:
        filled["horizon"] = max(1, *(len(each.states) - 1 for each in given))
    if info is None:
        info = _imagined_solver(spec.model_copy(update=filled))
        filled["method"] = "snapshots"
    without_queries = given and filled.get("method", spec.method) == "snapshots"
    if without_queries and spec.inputs and all(each.inputs is not None for each in given):
        raise InvalidInput("A fit to `snapshots` that hold their inputs does not use `inputs`.")
    if without_queries and spec.initial_state is None:
        start = finite(given[0].states[0], "snapshots[0]")
        filled |= {"initial_state": start} if len(start) == info.state_size else {}
    return info, spec.model_copy(update=filled)


def _imagined_solver(spec: JobSpec) -> SolverInfo:
    if not spec.snapshots:
        raise InvalidInput("Give a solver, or `snapshots` to learn from.")
    if spec.method not in ("auto", "snapshots"):
        raise InvalidInput(f"The method {spec.method!r} needs a solver.")
    if spec.continuous and spec.dt is None:
        raise InvalidInput("A continuous model from snapshots needs their `dt`.")
    first = spec.inputs[0] if spec.inputs else np.empty((0, 0))
    inputs = first.shape[1] if isinstance(first, np.ndarray) and first.ndim == 2 else 1
    size = spec.snapshots[0].states.shape[1]
    limits.within(limits.STATE_SIZE, size, "The state size")
    limits.within(limits.INPUT_SIZE, inputs, "The number of inputs")
    return SolverInfo(name="snapshots", state_size=size, input_size=inputs, dt=spec.dt or 1.0)
