"""A spec, checked against a solver and resolved into arrays."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from romcert import limits
from romcert.arrays import Indices, Matrix, Vector, shaped
from romcert.errors import InvalidInput
from romcert.journal import Journal
from romcert.learning.bases import orthonormal_rows
from romcert.learning.scenarios import Resolver, Trial, spanning_signals
from romcert.learning.whitening import Whitening, resolve_norm, sparse_matrix
from romcert.model.model import Field
from romcert.model.norm import Norm
from romcert.model.parameters import Parameter
from romcert.spec import JobSpec, Sparse
from romcert.wire.info import SolverInfo, StateField


@dataclass(frozen=True, eq=False)
class Job:
    """Trials hold whole states, for the solver. All else covers the observed entries only."""

    spec: JobSpec
    info: SolverInfo
    training: list[Trial]
    validation: list[Trial]
    calibration: list[Trial]
    horizon: int
    box: Matrix
    """(2, p): the range of the training inputs."""
    any_input: bool
    """The training signals only stand for all signals in the box."""
    parameters: tuple[Parameter, ...]
    observed: Indices | slice
    fields: tuple[StateField, ...]
    norm: Norm
    outputs: Matrix | None

    @cached_property
    def reference(self) -> Vector:
        """The first initial state."""
        return self.training[0].initial_state[self.observed]

    @property
    def size(self) -> int:
        return len(self.reference)

    @property
    def base_input(self) -> Vector:
        """The input in the box that is nearest to zero."""
        return np.asarray(np.clip(0.0, self.box[0], self.box[1]))

    @cached_property
    def input_swing(self) -> Vector:
        """From the base input to the far end of the box. A constant input borrows a swing."""
        low, high = self.box - self.base_input
        swing = np.where(high >= -low, high, low)
        borrowed = np.abs(swing).max(initial=0) or 1.0
        return np.where(swing != 0, swing, np.where(self.base_input, -self.base_input, borrowed))

    @property
    def declared_linear(self) -> bool:
        """By the user or by the solver itself."""
        return self.spec.affine or self.info.linear

    @property
    def middle_parameters(self) -> dict[str, float]:
        return {each.name: each.value(0.0) for each in self.parameters}

    @property
    def varied(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if each.low < each.high)

    @property
    def name(self) -> str:
        return self.spec.name or self.info.name

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening(self.norm)

    @property
    def field_slices(self) -> list[slice]:
        sizes = [each.size for each in self.fields] or [self.size]
        return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]

    def model_fields(self) -> tuple[Field, ...]:
        """The fields whose own error the norm bounds. A mass matrix gives no such bound."""
        if self.norm.places is not None:
            return ()
        weights = np.ones(self.size) if self.norm.values is None else self.norm.values
        return tuple(
            Field(each.name, each.size, float(weights[entries].min() ** -0.5))
            for each, entries in zip(self.fields, self.field_slices, strict=False)
        )

    def rng(self, purpose: str) -> Generator:
        return _rng(self.spec, purpose)


def resolve(info: SolverInfo, spec: JobSpec, journal: Journal | None = None) -> Job:
    """The job, or the error that says why this solver cannot do it."""
    resolver = Resolver(info, spec, journal)
    signals = resolver.signals(spec.inputs, "inputs", _rng(spec, "inputs"))
    stated = resolver.input_range()
    horizon = spec.horizon or max(map(len, signals), default=0)
    if not horizon or (not signals and stated is None and info.input_size):
        needed = "`horizon` and `input_range`" if info.input_size else "a `horizon`"
        raise InvalidInput(f"A job needs `inputs`, or {needed}.")
    size = 8 * 8 * horizon * (info.input_size + 1)
    limits.within(limits.ARRAY_BYTES, size, "The size of the signals in bytes")
    any_input, states = not signals and info.input_size > 0, resolver.initial_states()
    if stated is not None and any_input:
        signals = spanning_signals(stated, horizon, _rng(spec, "inputs"))
        training = [Trial(signal, state) for state in states for signal in signals]
    else:
        training = resolver.paired(signals or [np.empty((horizon, 0))], states)
    ends = [end for trial in training for end in (trial.inputs.min(0), trial.inputs.max(0))]
    ends += [] if stated is None else list(stated)

    observed = _observed(spec, info.state_size)
    visible, fields = len(states[0][observed]), _visible_fields(info, observed)
    job = Job(
        spec,
        info,
        training,
        resolver.trials(spec.validation, "validation", training, _rng(spec, "validation")),
        resolver.trials(spec.calibration, "calibration", training, _rng(spec, "calibration")),
        horizon,
        np.array([np.min(ends, axis=0), np.max(ends, axis=0)]),
        any_input,
        _parameters(info, spec),
        observed,
        fields,
        resolve_norm(spec.norm, visible, fields),
        _outputs(info, spec, observed, visible),
    )
    _check_sizes(job)
    return job


def _rng(spec: JobSpec, purpose: str) -> Generator:
    """Each purpose has its own stream, so that one stage's draws never shift another's."""
    return np.random.default_rng([spec.seed, zlib.crc32(purpose.encode())])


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
    ends = np.searchsorted(observed, np.cumsum([each.size for each in info.fields]))
    sized = zip(info.fields, np.diff(ends, prepend=0).tolist(), strict=True)
    return tuple(each.model_copy(update={"size": size}) for each, size in sized if size)


def _parameters(info: SolverInfo, spec: JobSpec) -> tuple[Parameter, ...]:
    """A solver that announces no parameters is trusted to take the job's."""
    if info.parameters and (unknown := spec.parameters.keys() - info.parameters.keys()):
        known = ", ".join(info.parameters)
        raise InvalidInput(f"The solver has no parameter {min(unknown)!r}. It has: {known}.")
    if missing := info.parameters.keys() - spec.parameters.keys():
        example = {name: info.parameters[name] for name in sorted(missing)}
        raise InvalidInput(f"Give each parameter a value or a range: parameters={example}.")
    limits.within(limits.PARAMETERS, len(spec.parameters), "The number of parameters")
    parameters = []
    for name, given in sorted(spec.parameters.items()):
        low, high = given if isinstance(given, tuple) else (given, given)
        lowest, highest = info.parameters.get(name, (-np.inf, np.inf))
        if low > high:
            raise InvalidInput(f"The range of {name} is ({low:g}, {high:g}); give (low, high).")
        if low < lowest or high > highest:
            raise InvalidInput(f"The solver takes {name} in [{lowest:g}, {highest:g}] only.")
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


def _check_sizes(job: Job) -> None:
    spec = job.spec
    job.whitening.whiten(job.reference)  # refuses a mass matrix that is not positive definite
    size = job.size if spec.lift is None else spec.lift.lifted_size(job.size)
    if spec.basis is not None:
        columns = shaped(spec.basis, "basis", size, "rank").shape[1]
        limits.within(limits.RANK, columns, "The number of columns of basis")
        if not 1 <= (spec.rank or 1) <= columns <= size:
            raise InvalidInput(f"basis has {columns} columns; it needs {spec.rank or 1} to {size}.")
        orthonormal_rows(spec.basis.T)
    if spec.rank is not None and spec.rank > size:
        raise InvalidInput(f"rank is {spec.rank}, but the state has only {size} entries.")
    if spec.dt is not None and not np.isclose(spec.dt, job.info.dt, rtol=1e-9, atol=0):
        raise InvalidInput(
            f"The job has dt = {spec.dt:g}, but the solver steps by {job.info.dt:g}."
        )
