"""The split-conformal certificate, for any solver.

A second, richer model gives the shape of the bound: e_k is the distance between the two
predictions, plus a quarter of its mean so far. Calibration runs give its factor, and the
envelope within which it is finite.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Matrix, Vector
from romcert.errors import Diverged
from romcert.files.documents import Tree
from romcert.model.case import Case
from romcert.model.certificates.base import Bounds, Certificate, read_assumptions
from romcert.model.certificates.envelope import Envelope
from romcert.model.certificates.ranges import Ranges
from romcert.model.frame import Frame
from romcert.model.norm import Norm
from romcert.model.operators import Operators
from romcert.model.outputs import Outputs, row_chunks
from romcert.model.reader import Reader

if TYPE_CHECKING:
    from romcert.model.model import Model

DEFECT_ALLOWANCE = 3.0
"""Times the calibration's largest one-step defect, which a few spot checks underestimate."""


def shapes(distances: Matrix, least_means: Vector) -> Matrix:
    """e_k. It depends only on the run up to step k."""
    means = distances.cumsum(axis=0) / np.arange(1, len(distances) + 1)[:, None]
    return np.asarray(distances + np.maximum(means, least_means) / 4)


@dataclass(frozen=True, eq=False)
class Companion:
    """The richer model. It shares the delivered model's reference state and lift."""

    frame: Frame
    operators: Operators
    outputs: Outputs | None
    norm: Norm
    separation: Matrix | None
    """Without a lift, the distance of the two predictions is `‖separation [z; y]‖`."""
    floor: float
    """Added to every distance, so that none is zero."""

    def distances(self, case: Case) -> Matrix:
        """Between the two predictions of the state, then of each output: (K + 1, 1 + outputs)."""
        model = case.model
        rich = case.solve(self.operators, self.frame.compress(case.start))
        columns = [self._apart(model, np.hstack([case.reduced, rich]))[:, None] + self.floor]
        if self.outputs is not None and model.outputs is not None:
            ours, theirs = model.outputs(model.frame, case.reduced), self.outputs(self.frame, rich)
            columns.append(np.abs(ours - theirs) + 1e-12 * np.abs(ours) + 1e-300)
        return np.hstack(columns)

    def _apart(self, model: "Model", both: Matrix) -> Vector:
        if self.separation is not None:
            return np.asarray(np.linalg.norm(both @ self.separation.T, axis=1))

        def apart(rows: Matrix) -> Floats:
            ours, theirs = np.split(rows, [model.rank], axis=1)
            return self.norm(model.frame.expand(ours) - self.frame.expand(theirs))

        return np.concatenate([apart(rows) for rows in row_chunks(both, len(self.frame.basis))])

    def to_tree(self) -> Tree:
        return {
            "basis": self.frame.basis,
            "operators": self.operators.to_tree(),
            "outputs": None if self.outputs is None else self.outputs.to_tree(),
            "norm": self.norm.to_tree(),
            "separation": self.separation,
            "floor": self.floor,
        }

    @classmethod
    def read(cls, tree: Reader, model: "Model") -> "Companion":
        ours = model.frame
        basis = tree.array("basis", len(ours.basis), "rank")
        frame = Frame(ours.reference, basis, ours.metric, ours.lift)
        operators = Operators.read(tree.table("operators"), max(1, frame.rank))
        outputs = None if model.outputs is None else Outputs.read(tree.table("outputs"), frame)
        counts = {len(each.offset) for each in (outputs, model.outputs) if each is not None}
        forms = {(each.input_size, each.continuous) for each in (operators, model.operators)}
        if len(counts) > 1 or len(forms) > 1 or not frame.rank:
            raise tree.fault("operators", "do not fit the model")
        width, lifted = ours.rank + frame.rank, ours.lift is not None
        separation = None if lifted else tree.array("separation", "rows", width)
        norm = Norm.read(tree.table("norm"), model.state_size)
        return cls(frame, operators, outputs, norm, separation, tree.number("floor", low=0))


@dataclass(frozen=True, eq=False, kw_only=True)
class StatisticalCertificate(Certificate):
    kind: str = "statistical"
    companion: Companion
    factors: Vector
    """The bound is e_k times the first for the state, and times the second for each output."""
    least_means: Vector
    """The distances' largest means in the training. They stand in while a run's own are small."""
    coverage: float
    runs: int
    horizon: int
    region: Envelope | Ranges
    """Where the bound is finite."""
    largest_defect: float | None = None
    """Of the solver's steps from the model's own states, in the calibration."""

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
        return [f"Up to {self.horizon:,} steps.", *self.region.lines]

    def bounds(self, case: Case) -> Bounds:
        model = case.model
        width = 1 + (0 if model.outputs is None else len(model.outputs.offset))
        values = np.full((len(case.times), width), np.inf)
        bounds = Bounds(values[:, 0], None if model.outputs is None else values[:, 1:])
        ends = self._ends(case)
        inside = min([len(case.times), *(step for step, _ in ends)])
        if inside:
            try:
                distances = self.companion.distances(case.cut(inside))
            except Diverged:
                return bounds.until((0, "the certificate's richer model diverges on this input"))
            shape = shapes(distances, self.least_means)
            if isinstance(self.region, Ranges) and inside == self.horizon + 1:
                shape = distances + distances.mean(axis=0) / 4  # as format 1 was calibrated
            values[:inside] = np.nan_to_num(shape, nan=np.inf, posinf=np.inf)
            values[:inside] *= np.repeat(self.factors, [1, width - 1])
        return bounds.until(*ends)

    def _ends(self, case: Case) -> list[tuple[int, str]]:
        def row(step: int) -> int:
            """The first of the run's times that is later than the step before this one."""
            return int(np.searchsorted(case.times, (step - 1 + 1e-9) * case.model.dt, "right"))

        last = self.horizon + 1, f"it is calibrated for {self.horizon} steps"
        return [(row(step), why) for step, why in [last, *self.region.ends(case, self.horizon)]]

    def to_tree(self) -> Tree:
        own = {name: value for name, value in vars(self).items() if name != "region"}
        parts = self.region.to_tree() | {"companion": self.companion.to_tree()}
        return own | super().to_tree() | parts

    @classmethod
    def read(cls, tree: Reader, model: "Model") -> "StatisticalCertificate":
        outputs = 0 if model.outputs is None else len(model.outputs.offset)
        companion = Companion.read(tree.table("companion"), model)
        runs, checked = tree.count("runs", 1, limits.SIGNALS), tree.has("largest_defect")
        return cls(
            assumptions=read_assumptions(tree),
            least_means=tree.array(
                "least_means" if tree.has("least_means") else "largest_means", 1 + outputs, low=0
            ),
            companion=companion,
            factors=tree.array("factors", 2, low=1e-300),
            coverage=tree.number("coverage", 0, 1),
            runs=runs,
            horizon=tree.count("horizon", 1, limits.HORIZON),
            region=Ranges.read(tree, model, companion.norm)
            if tree.has("start_radius")
            else Envelope.read(tree.table("envelope"), model, companion.norm, runs),
            largest_defect=tree.number("largest_defect", low=0) if checked else None,
        )
