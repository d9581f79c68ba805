"""How a model's coordinates move. A new kind of model is a `Dynamics` in `KINDS`."""

from romcert.files.reader import Reader
from romcert.model.dynamics.base import Dynamics, Stepper
from romcert.model.dynamics.closure import Closure
from romcert.model.dynamics.filters import Filters
from romcert.model.dynamics.polynomial import Operators
from romcert.model.dynamics.startup import Startup
from romcert.model.dynamics.steady import SteadyMap

__all__ = ["Closure", "Dynamics", "Operators", "SteadyMap", "Stepper", "read_dynamics"]

KINDS: dict[str, type[Dynamics]] = {
    "polynomial": Operators,
    "start-up": Startup,
    "closure": Closure,
    "filters": Filters,
    "steady": SteadyMap,
}


def read_dynamics(tree: Reader, rank: int) -> Dynamics:
    return tree.choice("kind", KINDS, "polynomial").read(tree, rank)
