"""Where the solver was found linear, and so where the linear certificate's bound is finite."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from romcert import limits
from romcert.arrays import Indices, Matrix, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.linalg import lengths
from romcert.model.certificates.base import End, Flags, first, range_text
from romcert.model.certificates.spread import ALL, Spread
from romcert.model.linear_form import Reach
from romcert.model.outputs import row_chunks
from romcert.model.surrogate import Surrogate
from romcert.system import Quantity

Place = tuple[int, int]
"""A row and a column."""


@dataclass(frozen=True, eq=False)
class Scope:
    """A run must keep its inputs in range and, after `swept_steps`, its states too."""

    input_range: Matrix
    """(2, p)."""
    radius: float
    """No tested state is farther from the reference."""
    state_range: Matrix | None = None
    """(2, N): the tested changes of each entry from the reference. Format 1 has none."""
    starts: Matrix | None = None
    """(runs, m): the initial states of the training, as the richer model's coordinates."""
    swept_steps: int = 0
    """For so many steps from `starts`, the tests covered all that inputs in range can reach."""

    def lines(self, names: Sequence[Quantity]) -> list[str]:
        inputs = [f"Inputs: {range_text(self.input_range, names)}."] * bool(names)
        if self.state_range is None:
            return [*inputs, f"States within {self.radius:.4g} of the reference."]
        runs = f"From a new initial state or after step {self.swept_steps:,}, only"
        return [
            *inputs,
            f"{runs if self.swept_steps else 'Only'} while each entry of the state stays in the "
            "range where it was tested.",
        ]

    def first_untested(
        self, changes: Matrix, doubts: Matrix, entries: slice | Indices = ALL
    ) -> Place | None:
        """The first that may lie outside, of these entries' changes, known to within `doubts`."""
        if self.state_range is None:
            return None
        place = first(self._outside(entries, changes, doubts).ravel())
        return None if place is None else divmod(place, changes.shape[1])

    def first_untested_of_many(self, entries: Spread, rich: Matrix, tail: Vector) -> Place | None:
        """The same for states within `tail` of `rich`."""
        if self.state_range is None:
            return None
        # A box around all rows clears most entries, at the cost of two rows.
        ends, places = np.array([rich.min(axis=0), rich.max(axis=0)]), []
        for part in row_chunks(np.arange(self.state_range.shape[1]), max(rich.shape)):
            rows, gains = entries.rows(slice(part[0], part[-1] + 1)), entries.sizes[0, part]
            doubts = np.abs(rows) @ (ends[1] - ends[0]) / 2 + tail.max() * gains
            near = np.flatnonzero(self._outside(part, rows @ ends.mean(axis=0), doubts))
            changes, doubts = rich @ rows[near].T, np.outer(tail, gains[near])
            if place := self.first_untested(changes, doubts, part[near]):
                places.append((place[0], int(part[near[place[1]]])))
        return min(places, default=None)

    def _outside(self, entries: slice | Indices, changes: Matrix, doubts: Matrix) -> Flags:
        assert self.state_range is not None
        low, high = self.state_range[:, entries]
        return np.asarray(~((low <= changes - doubts) & (changes + doubts <= high)))

    def slack(self, changes: Vector, gains: Vector) -> float:
        """No state this near to one in the range of each entry lies outside it."""
        if self.state_range is None:
            return np.inf
        low, high = self.state_range
        return float((np.minimum(changes - low, high - changes) / gains).min())

    def ends_of_reach(
        self, model: Surrogate, reach: Reach, entries: Spread, tail: Vector, step: int
    ) -> list[End]:
        """The first steps, from `step` on, at which some input may lead where no test went."""
        if self.state_range is None or not entries.blocks:
            row = first(~(lengths(reach.sizes) + tail <= self.radius)[step:], step)
            return [] if row is None else [(row, self.too_far)]
        ends = []
        for part in row_chunks(np.arange(model.state_size), len(tail)):
            rows = entries.rows(part)
            changes = reach.middle @ rows.T
            doubts = reach.swing(rows) + np.outer(tail, entries.sizes[0, part])
            if place := self.first_untested(changes[step:], doubts[step:], part):
                ends.append((step + place[0], self.left_by(model, int(part[place[1]]))))
        return ends

    @property
    def too_far(self) -> str:
        return f"the state may be beyond {self.radius:.4g} from the reference, {self._where}"

    def left_by(self, model: Surrogate, entry: int) -> str:
        return f"{model.system.entry(entry).name} may leave the range {self._where}"

    @property
    def _where(self) -> str:
        remedy = "Learn with this `initial_state`, a longer `horizon` or a wider `input_range`"
        if self.state_range is not None and not self.swept_steps:
            remedy = "Farther out, it bends or rejects states"
        return f"where the solver was tested to be linear. {remedy}"

    def to_tree(self) -> Tree:
        return dict(vars(self))

    @classmethod
    def read(cls, tree: Reader, input_size: int, state_size: int, rich_size: int) -> "Scope":
        inputs, radius = tree.array("input_range", 2, input_size), tree.number("radius", low=0)
        if not tree.has("state_range"):
            return cls(inputs, radius)
        return cls(
            inputs,
            radius,
            tree.array("state_range", 2, state_size),
            tree.array("starts", "runs", rich_size),
            tree.count("swept_steps", 0, limits.HORIZON),
        )
