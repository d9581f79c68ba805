"""Linear dynamics over a range of parameters, which are stable at every value by construction."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from romcert import limits
from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector, shaped
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.base import Dynamics, Stepper
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators
from romcert.model.dynamics.startup import Startup
from romcert.model.parameters import Parameter, designs_of, variables_of

if TYPE_CHECKING:
    from romcert.model.dynamics.stepping import Loops


@dataclass(frozen=True, eq=False)
class Filters(Dynamics):
    """`y' = A y + B u + c` from y = 0, and `z = R y`. Only R depends on the parameters."""

    bank: Operators | Startup
    powers: Monomials
    """In the parameters' variables."""
    readout: Floats
    """(powers, n, m): the coefficients of R."""
    input_size: int
    parameters: tuple[Parameter, ...] = ()
    lag: int = 1
    continuous: bool = False

    @property
    def order(self) -> int:
        return int(self.readout.shape[2])

    @property
    def description(self) -> str:
        startup = f", with {self.bank.lag} start-up step(s)" * bool(self.bank.lag)
        return f"affine, as a mix of {self.order} fixed filters of the inputs{startup}"

    def at(self, values: Parameters = NO_PARAMETERS) -> Self:
        variables = variables_of(self.parameters, values)
        if not self.parameters:
            return self
        readout = np.tensordot(self.powers(variables)[None], self.readout, 1)
        return replace(self, powers=Monomials(0, ((),)), readout=readout, parameters=())

    def advance(
        self, start: Floats, inputs: Floats, dt: float, past: Matrix | None = None
    ) -> Floats:
        return self.run({}, start, inputs, dt, past)

    def run(
        self,
        values: Mapping[str, Floats],
        start: Floats,
        inputs: Floats,
        dt: float,
        past: Matrix | None = None,
    ) -> Floats:
        return self._loops.predict(self._state(past), inputs, past, self.weights(values))

    def stepper(
        self, values: Parameters, start: Vector, dt: float, past: Matrix | None = None
    ) -> Stepper:
        return self._loops.stepper(self._state(past), past, self.weights(values))

    def weights(self, values: Mapping[str, Floats | float]) -> Floats:
        """Of each term of the readout."""
        return self.powers(designs_of(self.parameters, values))

    def remember(self, past: Matrix, steps: Matrix) -> Matrix:
        """y, which sums up all earlier steps: once, or beside the input of each start-up step."""
        inputs = steps[:, self.readout.shape[1] :]
        latest = self.bank.advance(self._state(past), inputs, 0.0, past)[-1:]
        if not self.bank.lag:
            return latest
        first = np.vstack([*past[:, self.order :], inputs])[: self.bank.lag]
        return np.hstack([np.repeat(latest, len(first), axis=0), first])

    def unfolded(self) -> Operators | Startup:
        """The same dynamics as one polynomial, whose coordinates are z and then y."""
        if isinstance(self.bank, Startup):
            return Startup.of(self._unfolded(self.bank.operators), self.bank.base_input)
        return self._unfolded(self.bank)

    def _unfolded(self, bank: Operators) -> Operators:
        _, rank, order = self.readout.shape
        step = np.column_stack([bank.constant, bank.linear, bank.input])
        driving = [(), *((rank + index,) for index in range(order + bank.input_size))]
        first = rank + order + bank.input_size
        factors = [tuple(first + index for index in term) for term in self.powers.terms]
        terms = [(index,) for index in range(rank)]
        terms += [term + factor for factor in factors for term in driving]
        of_z = np.hstack([-np.eye(rank), *(self.readout @ step)])
        of_y = np.zeros((order, len(terms)))
        at = rank + factors.index(()) * len(driving)
        of_y[:, at : at + len(driving)] = step - np.eye(order, len(driving), 1)
        monomials = Monomials(first + len(self.parameters), tuple(terms))
        return Operators(monomials, np.vstack([of_z, of_y]), bank.input_size, 0, self.parameters)

    def to_tree(self) -> Tree:
        return {
            "kind": "filters",
            "bank": self.bank.to_tree(),
            "parameters": [asdict(each) for each in self.parameters],
            "powers": self.powers.table,
            "readout": self.readout,
        }

    @classmethod
    def read(cls, tree: Reader, rank: int) -> Self:
        parameters = tuple(map(Parameter.read, tree.tables("parameters")))
        table = tree.indices("powers", "terms", "factors", low=-1, high=len(parameters) - 1)
        limits.within(limits.DEGREE, table.shape[1], "The degree")
        powers = Monomials.from_table(len(parameters), table)
        if not parameters or () not in powers.terms or len(set(powers.terms)) < len(powers):
            raise tree.fault("powers", "must hold terms in the parameters, each once, and 1")
        readout = tree.array("readout", len(powers), rank, "filters")
        order, table_of_bank = readout.shape[2], tree.table("bank")
        kind = Startup if table_of_bank.has("base_input") else Operators
        bank = kind.read(table_of_bank, max(1, order))
        step = bank.operators if isinstance(bank, Startup) else bank
        if (
            not order
            or step.degree > 1
            or step.parameters
            or step.lag
            or step.continuous
            or step.theta
        ):
            raise tree.fault("bank", "must be a plain affine step that fits the readout")
        return cls(bank, powers, readout, bank.input_size, parameters)

    def _state(self, past: Matrix | None) -> Vector:
        if past is None or not len(past):
            return np.zeros(self.order)
        return shaped(past[0, : self.order], "The filters' state", self.order)

    @cached_property
    def _loops(self) -> "Loops":
        from romcert.model.dynamics.affine_loops import AffineLoops  # it loads Numba

        if isinstance(bank := self.bank, Startup):
            return AffineLoops(bank.operators.dense, bank.base_input, bank.lag, self.readout)
        return AffineLoops(bank.dense, np.zeros(self.input_size), 0, self.readout)
