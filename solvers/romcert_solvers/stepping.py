"""What the solvers of this package share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.errors import InvalidInput
from romcert.function_solvers import FunctionSolver
from romcert.solver import Solver, chained

Stepper = Callable[..., Floats]
Ranges = Mapping[str, tuple[float, float]]


def stepping(step: Stepper, **info: Any) -> FunctionSolver:
    """The solver of a `step` that takes all rows at once, and carries nothing but the state."""

    def rollout(state: Vector, inputs: Matrix, /, **parameters: float) -> Matrix:
        return chained(partial(step, **parameters), state, inputs)

    return FunctionSolver(step, rollout=rollout, batched=True, **info)


def answer(
    solver: Solver, method: str, states: Floats, inputs: Matrix, values: Parameters
) -> Matrix:
    """To a query for any of a worker's routes."""
    if method == "chain":
        return chained(lambda x, u: solver.step(x, u, values), states, inputs)
    if method == "run":
        return solver.run(inputs, values)
    if method == "solve":
        return solver.solve([values])
    rows: Matrix = getattr(solver, method)(states, inputs, values)
    return rows


def require_parameters(ranges: Ranges, values: Parameters) -> None:
    """Refuse `values` unless they are the declared parameters, each in its range."""
    if values.keys() != ranges.keys():
        raise InvalidInput(
            f"The solver's parameters are {sorted(ranges)}, but the query gives {sorted(values)}."
        )
    for name, (low, high) in ranges.items():
        slack = 1e-12 * max(abs(low), abs(high))  # an end of the range, recomputed, may round out
        if not low - slack <= values[name] <= high + slack:
            raise InvalidInput(f"{name} = {values[name]:g} is outside [{low:g}, {high:g}].")
