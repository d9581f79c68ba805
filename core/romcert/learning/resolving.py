"""From a spec to a problem, or to the error that says why this solver cannot do it."""

from typing import Any

import numpy as np

from romcert import limits
from romcert.arrays import Indices, Matrix, shaped
from romcert.digits import interval
from romcert.errors import InvalidInput
from romcert.journal import Journal
from romcert.learning.bases import orthonormal_rows
from romcert.learning.problem import Problem, random_stream
from romcert.learning.scenarios import Experiment, Resolver, spanning_signals
from romcert.learning.whitening import Whitening, resolve_norm, sparse_matrix
from romcert.model.norm import Norm
from romcert.model.parameters import Parameter, natural
from romcert.spec import JobSpec
from romcert.spec.groups import Sizing, Training
from romcert.spec.values import Sparse
from romcert.system import Field, Quantity, System, named
from romcert.wire.info import SolverInfo, StateField


def with_solver_defaults(info: SolverInfo, spec: JobSpec) -> JobSpec:
    """What a job leaves open and the solver announces. Signals bring their own range and length."""
    filled: dict[str, object] = {}
    if not spec.inputs and spec.input_range is None:
        if info.input_range:
            filled["input_range"] = np.array(info.input_range)
        elif info.own_inputs is not None and info.input_size:
            filled["inputs"] = [info.own_inputs[: spec.horizon]]
    sized = any(isinstance(each, np.ndarray) or each.steps for each in spec.inputs)
    if info.horizon and not (spec.horizon or sized or info.steady):
        filled["horizon"] = info.horizon
    return spec.model_copy(update=filled)


def resolve(info: SolverInfo, spec: JobSpec, journal: Journal | None = None) -> Problem:
    spec = _as_one_step(info, spec) if info.steady else spec
    resolver = Resolver(info, spec.only(Training), journal)
    signals = resolver.signals(spec.inputs, "inputs", random_stream(spec.seed, "inputs"))
    stated = resolver.input_range()
    horizon = spec.horizon or max(map(len, signals), default=0)
    if not horizon or (not signals and stated is None and info.input_size):
        needed = "`horizon` and `input_range`" if info.input_size else "a `horizon`"
        raise InvalidInput(f"A job needs `inputs`, or {needed}.")
    # Eight bytes for each value of the eight signals that span an input range.
    size = 8 * 8 * horizon * (info.input_size + 1)
    limits.within(limits.ARRAY_BYTES, size, "The size of the signals in bytes")
    any_input, states = not signals and info.input_size > 0, resolver.initial_states()
    if stated is not None and any_input:
        signals = spanning_signals(stated, horizon, random_stream(spec.seed, "inputs"))
        training = [Experiment(signal, state) for state in states for signal in signals]
    else:
        training = resolver.paired(signals or [np.empty((horizon, 0))], states)
    ends = [end for run in training for end in (run.inputs.min(0), run.inputs.max(0))]
    ends += [] if stated is None else list(stated)

    observed = _observed(spec, info.state_size)
    # The model keeps it, and the caller may go on to change their own array.
    reference = training[0].initial_state[observed].copy()
    visible = _visible_fields(info, observed)
    whitening = Whitening(resolve_norm(spec.norm, len(reference), visible))
    outputs = _outputs(info, spec, observed, len(reference))
    problem = Problem(
        spec.name or info.name,
        spec.seed,
        spec.max_steps,
        spec.only(Sizing),
        info,
        _system(info, spec, visible, whitening.norm, 0 if outputs is None else len(outputs)),
        training,
        reference,
        horizon,
        np.array([np.min(ends, axis=0), np.max(ends, axis=0)]),
        stated is not None,
        any_input,
        natural(_parameters(info, spec)) if info.steady else _parameters(info, spec),
        observed,
        spec.fill,
        whitening,
        outputs,
    )
    _check_sizes(problem, spec)
    return problem


def _as_one_step(info: SolverInfo, spec: JobSpec) -> JobSpec:
    """The job of a steady solver. By default it covers the ranges that the solver announces."""
    for name in spec.given(Training):
        if name != "parameters":
            raise InvalidInput(f"A steady solver takes no `{name}`. Its loads are `parameters`.")
    return spec.model_copy(update={"horizon": 1, "parameters": info.parameters | spec.parameters})


def _system(
    info: SolverInfo, spec: JobSpec, visible: tuple[StateField, ...], norm: Norm, outputs: int
) -> System:
    def field(each: StateField, end: int) -> Field:
        lightest = 1.0 if norm.values is None else float(norm.values[end - each.size : end].min())
        gain = lightest**-0.5 if norm.places is None else None
        ids = None if each.ids is None else np.array(each.ids)
        place: dict[str, Any] = {"on": each.on, "components": each.components, "ids": ids}
        return Field(each.name, each.unit, size=each.size, gain=gain, **place)

    # The solver's names are for its own outputs or, if it has none, for the job's.
    inherits = outputs and (spec.outputs is None or info.outputs is None)
    return System(
        info.dt,
        named(spec.input_names or info.input_names, info.input_size, "input"),
        named(spec.output_names or (info.output_names if inherits else ()), outputs, "output"),
        tuple(map(field, visible, np.cumsum([each.size for each in visible]))),
        tuple(Quantity(name, info.units.get(name, "")) for name in sorted(spec.parameters)),
        Quantity("time", info.units.get("time", "")),
        info.mesh if any(each.on for each in visible) else None,
        info.own_inputs,
        info.inputs_at_end,
        info.inputs_at_start,
    )


def _observed(spec: JobSpec, size: int) -> Indices | slice:
    if spec.observed is None:
        return slice(None)
    given = shaped(spec.observed, "observed", "entries")
    if not len(given) or (given % 1).any() or given.min() < 0 or given.max() >= size:
        raise InvalidInput(f"observed must hold indices from 0 to {size - 1}.")
    if len(np.unique(given)) < len(given):
        raise InvalidInput("observed holds an index twice. It takes indices, not a mask.")
    return given.astype(np.int64)


def _visible_fields(info: SolverInfo, observed: Indices | slice) -> tuple[StateField, ...]:
    if isinstance(observed, slice):
        return info.fields
    if not info.fields or (np.diff(observed) < 0).any():
        return ()
    starts = np.cumsum([0, *(each.size for each in info.fields[:-1])])
    parts = zip(
        info.fields, starts, np.split(observed, observed.searchsorted(starts[1:])), strict=True
    )
    return tuple(_part(each, kept - start) for each, start, kept in parts if len(kept))


def _part(whole: StateField, kept: Indices) -> StateField:
    """A part of a field no longer covers the mesh, but its entries keep their ids."""
    if len(kept) == whole.size:
        return whole
    ids = tuple(whole.ids[i] for i in kept) if whole.ids and whole.components == 1 else None
    return whole.model_copy(update={"size": len(kept), "on": None, "components": 1, "ids": ids})


def _parameters(info: SolverInfo, spec: JobSpec) -> tuple[Parameter, ...]:
    """A solver that announces no parameters is trusted to take the job's."""
    if info.parameters and (unknown := spec.parameters.keys() - info.parameters.keys()):
        known = ", ".join(info.parameters)
        raise InvalidInput(f"The solver has no parameter {min(unknown)!r}. It has: {known}.")
    if missing := info.parameters.keys() - spec.parameters.keys():
        example = ", ".join(f"{name} = {list(info.parameters[name])}" for name in sorted(missing))
        raise InvalidInput(
            "Give each parameter a value or a range. "
            f"In a job file, the solver's whole range is: parameters = {{ {example} }}"
        )
    limits.within(limits.PARAMETERS, len(spec.parameters), "The number of parameters")
    parameters = []
    for name, given in sorted(spec.parameters.items()):
        low, high = given if isinstance(given, tuple) else (given, given)
        lowest, highest = info.parameters.get(name, (-np.inf, np.inf))
        if low > high:
            raise InvalidInput(f"The range of {name} is ({low:g}, {high:g}); give (low, high).")
        if low < lowest or high > highest:
            raise InvalidInput(f"The solver takes {name} in {interval(lowest, highest)} only.")
        parameters.append(Parameter(name, low, high))
    return tuple(parameters)


def _outputs(
    info: SolverInfo, spec: JobSpec, observed: Indices | slice, size: int
) -> Matrix | None:
    given = spec.outputs
    if given is None:
        if info.outputs is None or np.delete(info.outputs, observed, axis=1).any():
            return None
        return info.outputs[:, observed]
    if isinstance(given, Sparse):
        limits.within(limits.ARRAY_BYTES, 8 * given.shape[0] * size, "The size of outputs in bytes")
        given = sparse_matrix(given, "outputs", size).toarray()
    matrix = shaped(np.atleast_2d(given), "outputs", "outputs", size)
    return matrix if len(matrix) else None


def _check_sizes(problem: Problem, spec: JobSpec) -> None:
    size = problem.size if spec.lift is None else spec.lift.lifted_size(problem.size)
    if spec.basis is not None:
        columns = shaped(spec.basis, "basis", size, "rank").shape[1]
        limits.within(limits.RANK, columns, "The number of columns of basis")
        if not 1 <= (spec.rank or 1) <= columns <= size:
            raise InvalidInput(f"basis has {columns} columns; it needs {spec.rank or 1} to {size}.")
        orthonormal_rows(spec.basis.T)
    # A solver that cannot restart may show only a few entries of a larger state.
    whole = problem.info.restarts or problem.info.steady or spec.method == "snapshots"
    if whole and spec.rank is not None and spec.rank > size:
        raise InvalidInput(f"rank is {spec.rank}, but the state has only {size} entries.")
    if spec.initial_state is not None and not problem.info.restarts:
        raise InvalidInput(
            "This solver runs only from its own start, so it takes no `initial_state`."
        )
    if (given := spec.output_tolerance) is not None:
        if problem.outputs is None:
            raise InvalidInput("`output_tolerance` needs `outputs`, from the job or the solver.")
        if given.shape not in ((), (1,), (len(problem.outputs),)):
            raise InvalidInput(f"output_tolerance needs one value, or {len(problem.outputs)}.")
    if spec.dt is not None and not np.isclose(spec.dt, problem.info.dt, rtol=1e-9, atol=0):
        raise InvalidInput(f"dt is {spec.dt:g}, but the solver steps by {problem.info.dt:g}.")
