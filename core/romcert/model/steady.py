"""From the parameter sets that a steady model is asked for to a `Run`."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from romcert import limits
from romcert.arrays import Floats, Matrix, finite
from romcert.errors import InvalidInput
from romcert.model.certificates import Certificate, SteadyCertificate
from romcert.model.details import Details
from romcert.model.dynamics import SteadyMap
from romcert.model.parameters import Parameter, designs_of, require_named
from romcert.model.run import Run
from romcert.model.surrogate import Surrogate

NUMBERS = float, int
CHUNK_VALUES = 2**15
"""Of the kernel at a time: 256 kB, so that its factors stay in the cache."""
NEAR_FAILURE = "There is no bound near a set at which the solver failed."


def refuse_time(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InvalidInput(f"A steady model takes no `{name}`. Its loads are `parameters`.")


def predict(
    model: Surrogate, certificate: Certificate | None, values: Mapping[str, ArrayLike]
) -> Run:
    """A run of one state or, if a parameter has a list of values, a batch of them."""
    points = _points(model.dynamics.parameters, values)
    reduced, bounds = evaluate(model, certificate, points.reshape(-1, points.shape[-1]))
    shape = (*points.shape[:-1], 1, -1)
    outputs = model.observe(reduced)
    predicted = (
        model,
        np.zeros(1),
        reduced.reshape(shape),
        outputs if outputs is None else outputs.reshape(shape),
    )
    if bounds is None or certificate is None:
        return Run(*predicted)
    bounds = bounds.reshape(shape)
    on_outputs = None if model.outputs is None else bounds[..., 1:]
    note = None if np.isfinite(bounds).all() else NEAR_FAILURE
    return Run(*predicted, bounds[..., 0], on_outputs, note, Details(certificate))


def evaluate(
    model: Surrogate, certificate: Certificate | None, points: Matrix
) -> tuple[Matrix, Matrix | None]:
    """The coordinates at these variables, and the bounds of the state and each output."""
    steady = model.dynamics
    assert isinstance(steady, SteadyMap)
    if len(points) > (rows := max(64, CHUNK_VALUES // len(steady.centres))):
        chunks = np.split(points, range(rows, len(points), rows))
        parts, bounds = zip(*(evaluate(model, certificate, each) for each in chunks), strict=True)
        return np.vstack(parts), None if bounds[0] is None else np.vstack(bounds)
    cross = steady.covariances(points)
    reduced = cross @ steady.weights
    if isinstance(certificate, SteadyCertificate):
        return reduced, certificate.bounds(model, points, cross, reduced)
    return reduced, None


def _points(parameters: Sequence[Parameter], values: Mapping[str, ArrayLike]) -> Floats:
    """The `variables` of one set, or a row of them for each."""
    if all(isinstance(at, NUMBERS) and math.isfinite(at) for at in values.values()):
        # An optimiser asks for one set at a time, and arrays would take most of that time.
        require_named(parameters, values)
        found = [
            (each, each.variable(cast(float, values.get(each.name, each.low))))
            for each in parameters
        ]
        ends = [
            -1.0 if at < -1 else 1.0 if at > 1 else at for each, at in found if each.low < each.high
        ]
        return np.array(ends)
    designs = designs_of(parameters, _columns(parameters, values))
    return designs[..., [each.low < each.high for each in parameters]].clip(-1, 1)


def parameter_sets(parameters: Sequence[Parameter], values: Mapping[str, ArrayLike]) -> Floats:
    """One value for each parameter, or a row of them for each set."""
    return np.stack(np.broadcast_arrays(*_columns(parameters, values).values()), axis=-1)


def _columns(parameters: Sequence[Parameter], values: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    require_named(parameters, values)
    columns = {each.name: finite(values.get(each.name, each.low), each.name) for each in parameters}
    lists = {name: column.shape for name, column in columns.items() if column.ndim}
    if len(set(lists.values())) > 1 or any(len(s) > 1 or not s[0] for s in lists.values()):
        found = ", ".join(f"{name} has shape {shape}" for name, shape in lists.items())
        raise InvalidInput(f"Give each parameter one value, or one for each set: {found}.")
    limits.within(limits.BATCH, max(lists.values(), default=(1,))[0], "The number of sets")
    return columns


def variables(parameters: Sequence[Parameter], sets: Matrix) -> Matrix:
    """The variables in [−1, 1] of those parameters that vary."""
    found = [each.variables(column) for each, column in zip(parameters, sets.T, strict=True)]
    return np.column_stack(found)[:, [each.low < each.high for each in parameters]].clip(-1, 1)
