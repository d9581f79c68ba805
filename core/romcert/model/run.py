"""The result of a prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats, Matrix, Vector
from romcert.errors import InvalidInput
from romcert.files.documents import Tree
from romcert.model.certificates.spread import ALL, Spread
from romcert.model.details import Details, picked, traced
from romcert.model.limit_checks import Limit, LimitCheck
from romcert.model.outputs import row_chunks
from romcert.model.peaks import Peak, Subject
from romcert.model.search import Search, search_states
from romcert.model.surrogate import Surrogate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Steps: TypeAlias = int | slice | list[int]


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The result of a prediction. In a batch, every array but `times` has a first axis of runs.

    The bounds are None without a certificate, and infinite outside its scope. Copy an array to
    change it.
    """

    model: Surrogate = field(repr=False)
    """The model that predicted it."""
    times: Vector
    """(K + 1,): the time of each state, in the unit of dt."""
    reduced: Floats
    """(K + 1, n): the model's coordinates, which are the weights of its `basis`."""
    outputs: Floats | None
    """(K + 1, q): the value of each output. None if the model has none."""
    error_bound: Floats | None = None
    """(K + 1,): the bound on the error of the whole state, as the root of the sum of squares or in
    the job's `norm`."""
    output_bound: Floats | None = None
    """(K + 1, q): the bound on the error of each output, in its own unit."""
    note: str | None = None
    """Why the bound is missing or, from some step on, infinite."""
    details: Details | None = None
    """What `entry_bound` needs."""

    def __post_init__(self) -> None:
        # Peaks and limits rest on these, so a change of unit in place would falsify them.
        for values in self.reduced, self.outputs, self.error_bound, self.output_bound:
            if values is not None:
                values.setflags(write=False)

    @property
    def steady(self) -> bool:
        """True if it holds one state, which does not change with time."""
        return self.model.system.steady or bool(np.isinf(self.times[0]))

    def states(self, steps: Steps = ALL, entries: ArrayLike | None = None) -> Floats:
        """The full states, (K + 1, N). `steps` and `entries` pick indices: -1 is the last step."""
        frame, reduced = self.model.frame, self.reduced[..., steps, :]
        if entries is None:
            return frame.expand(reduced)
        chosen = self.model.entries(entries)
        if frame.lift is None:
            return np.asarray(reduced @ frame.basis[chosen].T + frame.reference[chosen])
        chunks = row_chunks(reduced.reshape(-1, frame.rank), len(frame.basis))
        found = [np.empty((0, len(chosen))), *(frame.expand(each)[:, chosen] for each in chunks)]
        return np.concatenate(found).reshape(*reduced.shape[:-1], len(chosen))

    def entry_bound(self, steps: Steps = ALL, entries: ArrayLike | None = None) -> Floats | None:
        """A bound on the error of each value of `states(steps, entries)`, in its own unit."""
        if self.error_bound is None:
            return None
        spread, pieces = self._details()
        wanted = np.arange(self.error_bound.size).reshape(self.error_bound.shape)[..., steps]
        chosen = ALL if entries is None else self.model.entries(entries)
        bounds = spread(picked(pieces, wanted, spread.width), chosen)
        return bounds.reshape(*wanted.shape, bounds.shape[1])

    def peak(self, of: str | None = None, *, lowest: bool = False) -> Peak:
        """The highest value of a field or an output, over all places, steps and runs.

        of: Its name. A model with one field needs none for that field.
        lowest: Find the lowest value instead.
        """
        return self._peak(Subject.named(self.model, of), lowest)

    def check_limit(
        self, limit: float | str, of: str | None = None, *, lower: bool = False
    ) -> LimitCheck:
        """Whether the solver keeps a field or an output to a limit, everywhere and at all steps.

        limit: A number in the model's unit, or a text such as "125 °C" or "junction > 0 °C".
        of: As for `peak`, unless the text names it.
        lower: It is a lower limit. A ">" in the text says the same.
        """
        asked = Limit.of(self.model, limit, of, lower)
        kind = "none" if self.details is None else self.details.certificate.kind
        return LimitCheck(asked.value, self._peak(asked.subject, asked.lower), kind)

    @property
    def field_bound(self) -> dict[str, Floats]:
        """For each named field, (K + 1,): the bound on the root of the sum of its squared
        errors."""
        bound, fields = self.error_bound, self.model.system.fields
        return {} if bound is None else {f.name: f.gain * bound for f in fields if f.gain}

    def to_tree(self) -> Tree:
        apart = "model", "details"
        return {name: value for name, value in vars(self).items() if name not in apart}

    def plot(self) -> "Figure":
        """A matplotlib figure of the outputs in their error bands, and the bound on the state."""
        from romcert.report.plots import plot_run

        if self.steady:
            raise InvalidInput("A steady run has no time to plot against. Plot its `states()`.")
        if self.reduced.ndim == 3:
            raise InvalidInput("A batch cannot be plotted. Predict the one run that you want.")
        return plot_run(self.model.name, self.model.system, self.to_tree())

    def plot_field(self, step: int | None = None, of: str | None = None) -> "Figure":
        """A matplotlib figure of the field `of` on its mesh, beside its bound.

        The default `step` is that of the field's highest value.
        """
        from romcert.report import plot_field

        return plot_field(self, step, of)

    def _peak(self, subject: Subject, lowest: bool) -> Peak:
        search = Search(lowest)
        if subject.output is None:
            reduced = self.reduced.reshape(-1, self.model.rank)
            search_states(search, self.model.frame, subject.entries, reduced, *self._details())
        else:
            assert self.outputs is not None
            values = self.outputs[..., subject.output].reshape(-1, 1)
            bounds = np.full(values.shape, np.inf)
            if self.output_bound is not None:
                bounds = self.output_bound[..., subject.output].reshape(-1, 1)
            search.add(values, bounds, range(len(values)), [subject.output])
        note = self.note or "The run has no bound."
        return search.peak(self.model, subject, self.times, self.reduced.ndim == 3, note)

    def _details(self) -> tuple[Spread, Iterator[Matrix]]:
        return traced(self.model, self.details, self.reduced, self.error_bound)

    def __repr__(self) -> str:
        runs = f"{len(self.reduced)} runs of " if self.reduced.ndim == 3 else ""
        bound = "no bound" if self.error_bound is None else f"bound {np.max(self.error_bound):.3g}"
        note = f". {self.note}" if self.note else ""
        span = "one steady state" if self.steady else f"{len(self.times) - 1} steps"
        return f"<Run of {self.model.name!r}: {runs}{span}, {bound}{note}>"
