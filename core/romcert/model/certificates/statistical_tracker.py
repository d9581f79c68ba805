"""The bounds of a `StatisticalCertificate` in one run and in a batch, by its compiled loops."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from romcert.arrays import Floats, Parameters, Vector
from romcert.errors import Diverged
from romcert.model.certificates import statistical_kernels as kernels
from romcert.model.certificates.base import End, Flags, Tracker
from romcert.model.certificates.batch import Batch
from romcert.model.certificates.companion import Companion
from romcert.model.certificates.doubts import DOUBTED
from romcert.model.certificates.envelope import Envelope
from romcert.model.certificates.ranges import Ranges
from romcert.model.certificates.shape import Shape
from romcert.model.dynamics.affine_kernels import NUMBERS
from romcert.model.dynamics.batches import in_parts
from romcert.model.dynamics.caching import bare, pinned
from romcert.model.dynamics.panels import panels
from romcert.model.dynamics.vectors import aligned_zeros, padded, region_size
from romcert.model.outputs import CHUNK_VALUES
from romcert.model.surrogate import Surrogate

FIRST_STEPS = {"inputs": 1, "ties": 1, "jumps": 2, "holds": 2, "states": 0}
"""From which each trait bears on a run. Of several that end its bound, the first is named."""


class Watch:
    """The limits of a region along a run."""

    def __init__(self, model: Surrogate, region: Envelope | Ranges) -> None:
        self._model, self._region = model, region
        (ties, directions, limits), n, p = region.traits(model), model.rank, model.input_size
        rows = [np.eye(p, n + p, n), np.pad(ties, [(0, 0), (n, 0)]), np.zeros((2 * p, n + p))]
        linear = np.vstack([*rows, np.pad(directions, [(0, 0), (0, p)])])
        self._columns = [(name, i) for name in FIRST_STEPS for i in range(limits[name].shape[1])]
        ends = np.hstack([limits[name] for name in FIRST_STEPS])
        first = np.array([FIRST_STEPS[name] for name, _ in self._columns])
        stages = [np.where(first <= step, ends, [[-np.inf], [np.inf]]) for step in range(3)]
        self.known = bare(kernels.Traits(panels(linear), padded(np.array(stages)), p + len(ties)))
        self.size = region_size(*linear.shape)

    def state(self, runs: int) -> Floats:
        return aligned_zeros(runs, kernels.REGIONS, self.size)

    def end(self, state: Floats) -> End:
        """Of a doubted run."""
        step, column = state[0, NUMBERS, [kernels.END, kernels.COLUMN]].astype(int).tolist()
        return step, self._region.reason(self._model, *self._columns[column])


class Packed:
    """The parts of a certificate, for its model."""

    def __init__(
        self,
        model: Surrogate,
        companion: Companion,
        shape: Shape,
        factors: Vector,
        region: Envelope | Ranges,
        horizon: int,
    ) -> None:
        self.model, self.companion, self.shape, self.factors = model, companion, shape, factors
        self.region, self.horizon, self.watch = region, horizon, Watch(model, region)

    def begin(self, start: Vector, values: Parameters) -> tuple[Vector, list[End]]:
        """The companion's coordinates, and the ends that are known before the first step."""
        own = start is self.model.initial_state and not values
        return self._own_beginning if own else self._beginning(start, values)

    def batch(self, runs: Batch) -> Flags:
        """In pieces, since the companion's coordinates are more than the model's."""
        doubted = np.ones(len(runs), bool)
        if runs.steps > self.horizon - isinstance(self.region, Ranges):
            return doubted
        size = max(1, 4 * CHUNK_VALUES // ((runs.steps + 1) * self.companion.frame.rank))
        for part in (slice(first, first + size) for first in range(0, len(runs), size)):
            with suppress(Diverged):  # each of these runs is then looked at alone
                doubted[part] = self._along(runs[part]) | self._unlike_at_start(runs[part])
        return doubted

    def _along(self, runs: Batch) -> Flags:
        model, companion, doubted = self.model, self.companion, np.zeros(len(runs), bool)
        starts = companion.frame.compress(runs.starts)
        rich = companion.dynamics.run(runs.values, starts, runs.inputs, model.dt)

        def fill(part: slice) -> bool:
            inputs, reduced, bounds = runs.arrays(part)
            state = self.watch.state(len(inputs))
            kernels.watch(self.watch.known, state, inputs, reduced)
            doubted[part] = state[:, NUMBERS, DOUBTED]
            companion.measurer(model, len(inputs))(reduced, rich[part], bounds)
            self.shape.shaper(self.factors, len(inputs))(inputs, bounds)
            return True

        in_parts(fill, len(runs), runs.reduced[0].size * self.watch.size, self.watch.size)
        return doubted

    def _unlike_at_start(self, runs: Batch) -> Flags:
        """One flag serves all runs that start alike."""

        def unlike(run: Batch) -> bool:
            values = {name: float(each.flat[0]) for name, each in run.values.items()}
            return bool(self.region.ends_at_start(self.model, run.starts.ravel(), values))

        alike = runs.starts.ndim == 1 and not any(each.ndim for each in runs.values.values())
        return np.array([unlike(runs[at : at + 1]) for at in range(1 if alike else len(runs))])

    def _beginning(self, start: Vector, values: Parameters) -> tuple[Vector, list[End]]:
        last = self.horizon + 1, f"it is calibrated for {self.horizon} steps"
        ends = [last, *self.region.ends_at_start(self.model, start, values)]
        return self.companion.frame.compress(start), ends

    @cached_property
    def _own_beginning(self) -> tuple[Vector, list[End]]:
        return self._beginning(self.model.initial_state, {})


class StatisticalTracker(Tracker):
    def __init__(self, packed: Packed, start: Vector, values: Parameters) -> None:
        super().__init__(model := packed.model)
        first, self._ends = packed.begin(start, values)
        self._packed, self._watched, self._last = packed, packed.watch.state(1), min(self._ends)[0]
        self._companion = packed.companion.dynamics.stepper(values, first, model.dt)
        self._watch = pinned(kernels.watch, packed.watch.known, self._watched)
        self._measure = packed.companion.measurer(model, 1)
        self._shape = packed.shape.shaper(packed.factors, 1)

    def fill(self, inputs: Floats, reduced: Floats, bounds: Floats) -> list[End]:
        packed, ends, rows = self._packed, [], reduced.shape[1]
        if not self._watch(inputs, reduced):
            ends = [*self._ends, packed.watch.end(self._watched)]
        elif self.step + rows > self._last:
            ends = self._ends
        if ends:
            if (rows := min(rows, min(ends)[0] - self.step)) < 1:
                return ends
            inputs, reduced, bounds = inputs[:, : rows - 1], reduced[:, :rows], bounds[:, :rows]
        rich = np.empty((1, rows, self._companion.rank))
        try:
            self._companion.fill(inputs, rich)
        except Diverged:
            return [(self.step, "the certificate's richer model diverges on this input")]
        self._measure(reduced, rich, bounds)
        if rows == packed.horizon + 1 and isinstance(packed.region, Ranges):
            bounds += bounds.mean(axis=1) / 4  # as format 1 was calibrated
            bounds[:] = np.nan_to_num(bounds, nan=np.inf, posinf=np.inf) * packed.factors
        else:
            self._shape(inputs, bounds)
        return ends
