"""How a compiled loop says which of its runs are not plainly in scope."""

from romcert.arrays import Floats
from romcert.model.dynamics.affine_kernels import NUMBERS, STEP
from romcert.model.dynamics.lanes import row
from romcert.model.dynamics.parts import inlined

DOUBTED = STEP + 1
"""Among a run's numbers."""


@inlined
def trust(state: Floats) -> None:
    for run in range(len(state)):
        row(state, run, NUMBERS)[DOUBTED] = 0.0


@inlined
def require(plain: bool, state: Floats, run: int) -> None:
    if not plain:
        row(state, run, NUMBERS)[DOUBTED] = 1.0


@inlined
def trusted(state: Floats) -> bool:
    plain = True
    for run in range(len(state)):
        plain &= row(state, run, NUMBERS)[DOUBTED] == 0
    return plain
