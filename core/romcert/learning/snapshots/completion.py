"""What a job leaves unsaid because its snapshots show it."""

import numpy as np

from romcert import limits
from romcert.arrays import finite
from romcert.errors import InvalidInput
from romcert.learning.snapshots.layout import laid_out
from romcert.learning.snapshots.resampling import in_steps
from romcert.series import typical_step
from romcert.spec import JobSpec
from romcert.spec.values import Trajectory
from romcert.wire.info import SolverInfo


def completed(info: SolverInfo | None, spec: JobSpec) -> tuple[SolverInfo, JobSpec]:
    """With each stored run as (K + 1, N) states and K inputs, and all that follows from them."""
    if not spec.snapshots:
        if info is None:
            raise InvalidInput("Give a solver, or `snapshots` to learn from.")
        return info, spec
    if info is None and spec.method not in ("auto", "snapshots"):
        raise InvalidInput(f"The method {spec.method!r} needs a solver.")
    _refuse_loose_vectors(spec)
    alone = info is None or spec.method == "snapshots"
    spec = _with_own_inputs(spec) if alone else spec
    sizes, dt = _state_sizes(info, spec), _time_step(info, spec)
    runs = list[Trajectory]()
    for index, given in enumerate(spec.snapshots):
        run = laid_out(given, name := f"snapshots[{index}]", sizes)
        if info and (alone or run.inputs is not None) and (fault := run.mismatch(info.dt)):
            raise InvalidInput(f"{name} does not suit the solver: {fault}.")
        # Beside a solver, states without inputs only show where to look, at any times.
        runs.append(in_steps(run, name, dt or 1.0) if alone or run.inputs is not None else run)

    filled: dict[str, object] = {"snapshots": runs}
    if not spec.inputs:
        filled["inputs"] = [run.inputs for run in runs if run.inputs is not None]
        filled["horizon"] = spec.horizon or max(1, *(len(run.states) - 1 for run in runs))
    if _has_derivatives(spec, alone):
        filled["continuous"] = True
    spec = spec.model_copy(update=filled)
    if info is None:
        info = _imagined_solver(spec, dt)
        ranges = _parameter_ranges(runs) | spec.parameters
        spec = spec.model_copy(update={"method": "snapshots", "parameters": ranges})
    if alone and spec.initial_state is None and runs[0].states.shape[1] == info.state_size:
        spec = spec.model_copy(update={"initial_state": finite(runs[0].states[0], "snapshots[0]")})
    return info, spec


def _refuse_loose_vectors(spec: JobSpec) -> None:
    """A list of states reads just as well as many runs of one number."""
    runs = spec.snapshots
    bare = (r.times is None and r.inputs is None and r.time_axis is None for r in runs)
    flat = all(run.states.ndim < 2 for run in runs)
    if 1 < len(runs) != len(spec.inputs) and flat and all(bare):
        raise InvalidInput(
            f"snapshots holds {len(runs)} vectors or numbers. If they are the states of one run, "
            "stack them in an array. If each is a run of one number, give it the shape (K + 1, 1)."
        )


def _with_own_inputs(spec: JobSpec) -> JobSpec:
    """The job's signals go with the runs in order, or one goes with all."""
    runs, signals = spec.snapshots, spec.inputs
    if signals and all(run.inputs is not None for run in runs):
        raise InvalidInput("A fit to `snapshots` that hold their inputs does not use `inputs`.")
    arrays = all(isinstance(each, np.ndarray) for each in signals)
    if not arrays or len(signals) not in (1, len(runs)):
        return spec
    paired = [
        run.model_copy(update={"inputs": signals[index % len(signals)]})
        if run.inputs is None
        else run
        for index, run in enumerate(runs)
    ]
    return spec.model_copy(update={"snapshots": paired, "inputs": []})


def _state_sizes(info: SolverInfo | None, spec: JobSpec) -> set[int]:
    """Those that a stored state may have. Empty if nothing tells."""
    if info is not None:
        return {info.state_size, info.state_size if spec.observed is None else spec.observed.size}
    if spec.initial_state is not None and spec.initial_state.ndim:
        return {spec.initial_state.shape[-1]}
    shapes = {run.states.shape for run in spec.snapshots}
    if len(shapes) > 1 and all(len(shape) == 2 for shape in shapes):
        return set.intersection(*map(set, shapes))  # runs differ in length, but not in size
    return set()


def _time_step(info: SolverInfo | None, spec: JobSpec) -> float | None:
    steps = (typical_step(run.times) for run in spec.snapshots if run.times is not None)
    return info.dt if info else spec.dt or min(steps, default=None)


def _has_derivatives(spec: JobSpec, alone: bool) -> bool:
    given = [run.derivatives is not None for run in spec.snapshots]
    if not any(given) or not alone:
        return False
    if not all(given):
        raise InvalidInput("Give the `derivatives` of every stored run, or of none.")
    # Files often hold derivatives beside the states, so they yield to what a job asks for.
    discrete = spec.theta is not None or spec.lags or "continuous" in spec.model_fields_set
    return spec.continuous or not discrete


def _parameter_ranges(runs: list[Trajectory]) -> dict[str, tuple[float, float]]:
    names = {name for run in runs for name in run.parameters}
    values = {n: [run.parameters[n] for run in runs if n in run.parameters] for n in names}
    return {name: (min(each), max(each)) for name, each in values.items()}


def _imagined_solver(spec: JobSpec, dt: float | None) -> SolverInfo:
    if spec.continuous and dt is None:
        raise InvalidInput("A continuous model from snapshots needs their `dt`, or their `times`.")
    first = spec.inputs[0] if spec.inputs else np.empty((0, 0))
    inputs = first.shape[1] if isinstance(first, np.ndarray) and first.ndim == 2 else 1
    size = spec.snapshots[0].states.shape[1]
    limits.within(limits.STATE_SIZE, size, "The state size")
    limits.within(limits.INPUT_SIZE, inputs, "The number of inputs")
    return SolverInfo(name="snapshots", state_size=size, input_size=inputs, dt=dt or 1.0)
