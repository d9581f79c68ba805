"""The split-conformal certificate, for any solver.

A second, richer model gives the shape of the bound, e_k. Calibration runs give its factor, and the
envelope within which it is finite.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from romcert import limits
from romcert.arrays import Matrix, Parameters, Vector
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.case import Case
from romcert.model.certificates.base import Certificate, Flags, Tracker
from romcert.model.certificates.batch import Batch
from romcert.model.certificates.companion import Companion
from romcert.model.certificates.envelope import Envelope
from romcert.model.certificates.ranges import Ranges
from romcert.model.certificates.shape import Shape
from romcert.model.certificates.spread import Spread
from romcert.model.norm import Norm
from romcert.model.surrogate import Surrogate

if TYPE_CHECKING:
    from romcert.model.certificates.statistical_tracker import Packed

__all__ = ["DEFECT_ALLOWANCE", "Companion", "StatisticalCertificate"]

DEFECT_ALLOWANCE = 3.0
"""Times the calibration's largest one-step defect, which a few spot checks underestimate."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StatisticalCertificate(Certificate):
    kind: str = "statistical"
    companion: Companion
    shape: Shape
    factors: Vector
    """The bound is e_k times the first for the state, and times the second for each output."""
    coverage: float
    runs: int
    horizon: int
    region: Envelope | Ranges
    """Where the bound is finite."""
    largest_defect: float | None = None
    """Of the solver's steps from the model's own states, in the calibration."""
    entry_factor: float | None = None
    """The same as `factors` for the largest error of an entry, in units of its gain."""
    example: Matrix | None = None
    """The inputs of one calibration run."""

    @property
    def known_inputs(self) -> Matrix | None:
        return self.example

    def norm(self, model: Surrogate) -> Norm:
        return self.companion.norm

    @property
    def allowed_defect(self) -> float | None:
        """A step of a prediction that errs by more is unlike those of the calibration."""
        return None if self.largest_defect is None else DEFECT_ALLOWANCE * self.largest_defect

    @property
    def promise(self) -> str:
        return (
            f"If runs are drawn like the {self.runs} calibration runs, the bound holds at every "
            f"step of {100 * self.coverage:g}% of them, on average over calibrations. "
            f"{self.region.condition(self.runs)} It promises nothing for other runs."
        )

    @property
    def scope(self) -> list[str]:
        return [f"Up to {self.horizon:,} steps.", *self.region.lines(self.inputs)]

    def tracker(self, model: Surrogate, start: Vector, parameters: Parameters) -> Tracker:
        from romcert.model.certificates.statistical_tracker import StatisticalTracker

        return StatisticalTracker(self._packed_for(model), start, parameters)

    def batch(self, model: Surrogate, runs: Batch) -> Flags:
        return self._packed_for(model).batch(runs)

    def spread(self, model: Surrogate) -> Spread:
        share = 1 if self.entry_factor is None else self.entry_factor / self.factors[0]
        return Spread((), share * self.companion.norm.entry_gains(model.state_size)[None])

    def between_steps(self, case: Case, times: Vector, reduced: Matrix, method: str) -> Matrix:
        model, companion = case.model, self.companion
        fixed, start = companion.dynamics.at(case.parameters), companion.frame.compress(case.start)
        rich = fixed.between_steps(start, case.inputs, model.dt, times, method)
        return self.scaled(self.shape.of(companion.distances(model, reduced, rich), case.inputs))

    def scaled(self, shape: Matrix) -> Matrix:
        factors = np.repeat(self.factors, [1, shape.shape[1] - 1])
        return np.asarray(np.nan_to_num(shape, nan=np.inf, posinf=np.inf) * factors)

    def to_tree(self) -> Tree:
        apart = "region", "inputs", "companion", "shape"
        own = {
            each.name: getattr(self, each.name) for each in fields(self) if each.name not in apart
        }
        parts = (
            self.region.to_tree() | self.shape.to_tree() | {"companion": self.companion.to_tree()}
        )
        return own | super().to_tree() | parts

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "StatisticalCertificate":
        companion = Companion.read(tree.table("companion"), model)
        runs, checked = tree.count("runs", 1, limits.SIGNALS), tree.has("largest_defect")
        return cls(
            shape=Shape.read(tree, model),
            companion=companion,
            factors=tree.array("factors", 2, low=1e-300),
            coverage=tree.number("coverage", 0, 1),
            runs=runs,
            horizon=tree.count("horizon", 1, limits.HORIZON),
            region=Ranges.read(tree, model, companion.norm)
            if tree.has("start_radius")
            else Envelope.read(tree.table("envelope"), model, companion.norm, runs),
            largest_defect=tree.number("largest_defect", low=0) if checked else None,
            entry_factor=tree.number("entry_factor", 1e-300) if tree.has("entry_factor") else None,
            example=tree.array("example", "steps", model.input_size)
            if tree.has("example")
            else None,
        )

    def _packed_for(self, model: Surrogate) -> "Packed":
        if model not in self._packed:
            from romcert.model.certificates.statistical_tracker import Packed  # it loads Numba

            factors = np.repeat(self.factors, [1, len(model.system.outputs)])
            parts = self.companion, self.shape, factors, self.region, self.horizon
            self._packed[model] = Packed(model, *parts)
        return self._packed[model]

    @cached_property
    def _packed(self) -> dict[Surrogate, "Packed"]:
        return {}
