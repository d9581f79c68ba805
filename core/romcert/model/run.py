"""The result of a prediction."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from romcert.arrays import Floats, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model.surrogate import Surrogate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """For a batch, every array but `times` has the run as its first axis."""

    model: Surrogate = field(repr=False)
    times: Vector
    reduced: Floats
    """(K + 1, n)."""
    outputs: Floats | None
    """(K + 1, outputs)."""
    error_bound: Floats | None = None
    """(K + 1,): on the norm of the solver's state minus `states()`."""
    output_bound: Floats | None = None
    """(K + 1, outputs): on the error of each output."""
    note: str | None = None
    """Why the bound is missing or, from some step on, infinite."""

    def states(self, steps: int | slice | list[int] = slice(None)) -> Floats:
        """The full states, (K + 1, N), or only those of `steps`."""
        return self.model.frame.expand(self.reduced[..., steps, :])

    @property
    def field_bound(self) -> dict[str, Floats]:
        """For each named field, a bound on the Euclidean norm of its error, in its own units."""
        bound, fields = self.error_bound, self.model.system.fields
        return {} if bound is None else {f.name: f.gain * bound for f in fields if f.gain}

    def to_tree(self, *, states: bool = False) -> Tree:
        fields = {name: value for name, value in vars(self).items() if name != "model"}
        return fields | {"states": self.states() if states else None}

    def plot(self) -> "Figure":
        """The outputs in their error bands, and the bound on the state."""
        from romcert.report.plots import plot_run

        if self.model.system.steady:
            raise InvalidInput("A steady run has no time to plot against. Plot its `states()`.")
        if self.reduced.ndim == 3:
            raise InvalidInput("A batch cannot be plotted. Predict the one run that you want.")
        return plot_run(self.model.name, self.model.system, self.to_tree())

    def __repr__(self) -> str:
        runs = f"{len(self.reduced)} runs of " if self.reduced.ndim == 3 else ""
        bound = "no bound" if self.error_bound is None else f"bound {np.max(self.error_bound):.3g}"
        note = f". {self.note}" if self.note else ""
        span = "one steady state" if self.model.system.steady else f"{len(self.times) - 1} steps"
        return f"<Run of {self.model.name!r}: {runs}{span}, {bound}{note}>"
