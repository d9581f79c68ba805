"""Linear dynamics over a range of parameters, which are stable at every value by construction."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from romcert import limits
from romcert.arrays import NO_PARAMETERS, Floats, Matrix, Parameters, Vector, shaped
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.dynamics.base import Dynamics
from romcert.model.dynamics.monomials import Monomials
from romcert.model.dynamics.polynomial import Operators
from romcert.model.parameters import Parameter, variables_of


@dataclass(frozen=True, eq=False)
class Filters(Dynamics):
    """`y' = A y + B u + c` from y = 0, and `z = R y`. Only R depends on the parameters."""

    bank: Operators
    powers: Monomials
    """In the parameters' variables."""
    readout: Floats
    """(powers, n, m): the coefficients of R."""
    input_size: int
    parameters: tuple[Parameter, ...] = ()
    lag: int = 1
    continuous: bool = False

    @property
    def description(self) -> str:
        return f"affine, as a mix of {self.bank.rank} fixed filters of the inputs"

    def at(self, values: Parameters = NO_PARAMETERS) -> Self:
        variables = variables_of(self.parameters, values)
        if not self.parameters:
            return self
        readout = np.tensordot(self.powers(variables)[None], self.readout, 1)
        return replace(self, powers=Monomials(0, ((),)), readout=readout, parameters=())

    def advance(
        self, start: Floats, inputs: Floats, dt: float, past: Matrix | None = None
    ) -> Floats:
        (readout,) = self.at().readout
        return np.asarray(self.bank.simulate(self._state(past), inputs) @ readout.T)

    def remember(self, past: Matrix, steps: Matrix) -> Matrix:
        """y, which sums up all earlier steps."""
        inputs = steps[:, self.readout.shape[1] :]
        return self.bank.simulate(self._state(past), inputs)[-1:]

    def unfolded(self) -> Operators:
        """The same dynamics as one polynomial, whose coordinates are z and then y."""
        (_, rank, order), bank = self.readout.shape, self.bank
        step = np.column_stack([bank.constant, bank.linear, bank.input])
        driving = [(), *((rank + index,) for index in range(order + self.input_size))]
        first = rank + order + self.input_size
        factors = [tuple(first + index for index in term) for term in self.powers.terms]
        terms = [(index,) for index in range(rank)]
        terms += [term + factor for factor in factors for term in driving]
        of_z = np.hstack([-np.eye(rank), *(self.readout @ step)])
        of_y = np.zeros((order, len(terms)))
        at = rank + factors.index(()) * len(driving)
        of_y[:, at : at + len(driving)] = step - np.eye(order, len(driving), 1)
        monomials = Monomials(first + len(self.parameters), tuple(terms))
        return Operators(monomials, np.vstack([of_z, of_y]), self.input_size, 0, self.parameters)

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
        bank = Operators.read(tree.table("bank"), max(1, order := readout.shape[2]))
        if not order or bank.degree > 1 or bank.parameters or bank.lag or bank.continuous:
            raise tree.fault("bank", "must be a plain affine step that fits the readout")
        return cls(bank, powers, readout, bank.input_size, parameters)

    def _state(self, past: Matrix | None) -> Vector:
        if past is None or not len(past):
            return np.zeros(self.bank.rank)
        return shaped(past[0], "The filters' state", self.bank.rank)
