"""One whole run of a model, as a certificate sees it."""

from dataclasses import dataclass

from romcert.arrays import Matrix, Parameters, Vector
from romcert.model.surrogate import Surrogate


@dataclass(frozen=True, eq=False)
class Case:
    model: Surrogate
    start: Vector
    """The initial state."""
    parameters: Parameters
    inputs: Matrix
    reduced: Matrix
    """At each step."""

    @classmethod
    def of(cls, model: Surrogate, start: Vector, parameters: Parameters, inputs: Matrix) -> "Case":
        reduced = model.dynamics.at(parameters).advance(model.start(start), inputs, model.dt)
        return cls(model, start, parameters, inputs, reduced)
