"""One run of a model, as a certificate sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from romcert.arrays import Matrix, Parameters, Vector
from romcert.model.operators import Operators

if TYPE_CHECKING:
    from romcert.model.model import Model


@dataclass(frozen=True, eq=False)
class Case:
    model: "Model"
    inputs: Matrix
    initial_state: Vector | None
    parameters: Parameters
    times: Vector
    method: str = "LSODA"
    known: Matrix | None = None
    """`reduced`, if it was computed in a batch."""

    @property
    def start(self) -> Vector:
        """The whole initial state, be it given or the model's own."""
        return self.model.initial_state if self.initial_state is None else self.initial_state

    @cached_property
    def reduced(self) -> Matrix:
        if self.known is not None:
            return self.known
        return self.solve(self.model.operators, self.model.start(self.initial_state))

    def solve(self, operators: Operators, start: Vector) -> Matrix:
        """The states of any operators at this case's times."""
        fixed = operators.at(self.parameters)
        if not fixed.continuous:
            return fixed.simulate(start, self.inputs[: len(self.times) - 1])
        from romcert.model.integration import integrate

        return integrate(fixed, start, self.inputs, self.model.dt, self.times, self.method)

    def cut(self, rows: int) -> "Case":
        """The same, up to the first `rows` of its times."""
        return replace(self, times=self.times[:rows], known=self.reduced[:rows])
