"""The split-conformal certificate, for any solver.

A second, richer model gives the shape of the bound, e_k. Calibration runs give its factor, and the
envelope within which it is finite.
"""

from dataclasses import dataclass

import numpy as np

from romcert import limits
from romcert.arrays import Floats, Matrix, Parameters, Vector
from romcert.errors import Diverged
from romcert.files.documents import Tree
from romcert.files.reader import Reader
from romcert.model.case import Case
from romcert.model.certificates.base import Certificate, End, Tracker
from romcert.model.certificates.envelope import Envelope
from romcert.model.certificates.ranges import Ranges
from romcert.model.certificates.shape import Shape, Shaper
from romcert.model.certificates.spread import Spread
from romcert.model.dynamics import Dynamics, Stepper, read_dynamics
from romcert.model.frame import Frame
from romcert.model.norm import Norm
from romcert.model.outputs import Outputs, row_chunks
from romcert.model.surrogate import Surrogate

DEFECT_ALLOWANCE = 3.0
"""Times the calibration's largest one-step defect, which a few spot checks underestimate."""


@dataclass(frozen=True, eq=False)
class Companion:
    """The richer model. It shares the delivered model's reference state and lift."""

    frame: Frame
    dynamics: Dynamics
    outputs: Outputs | None
    norm: Norm
    separation: Matrix | None
    """Without a lift, the distance of the two predictions is `‖separation [z; y]‖`."""
    floor: float
    """Added to every distance, so that none is zero."""

    def distances(self, model: Surrogate, reduced: Matrix, rich: Matrix) -> Matrix:
        """Between the two predictions of the state, then of each output: (K + 1, 1 + outputs)."""
        columns = [self._apart(model, np.hstack([reduced, rich]))[:, None] + self.floor]
        if self.outputs is not None and (ours := model.observe(reduced)) is not None:
            theirs = self.outputs(self.frame, rich)
            columns.append(np.abs(ours - theirs) + 1e-12 * np.abs(ours) + 1e-300)  # and round-off
        return np.hstack(columns)

    def stepper(self, start: Vector, parameters: Parameters, dt: float) -> Stepper:
        return Stepper(self.dynamics.at(parameters), self.frame.compress(start), dt)

    def _apart(self, model: Surrogate, both: Matrix) -> Vector:
        if self.separation is not None:
            return np.asarray(np.linalg.norm(both @ self.separation.T, axis=1))

        def apart(rows: Matrix) -> Floats:
            ours, theirs = np.split(rows, [model.rank], axis=1)
            return self.norm(model.frame.expand(ours) - self.frame.expand(theirs))

        return np.concatenate([apart(rows) for rows in row_chunks(both, len(self.frame.basis))])

    def to_tree(self) -> Tree:
        return {
            "basis": self.frame.basis,
            "operators": self.dynamics.to_tree(),
            "outputs": None if self.outputs is None else self.outputs.to_tree(),
            "norm": self.norm.to_tree(),
            "separation": self.separation,
            "floor": self.floor,
        }

    @classmethod
    def read(cls, tree: Reader, model: Surrogate) -> "Companion":
        ours = model.frame
        basis = tree.array("basis", len(ours.basis), "rank")
        frame = Frame(ours.reference, basis, ours.metric, ours.lift)
        operators = read_dynamics(tree.table("operators"), max(1, frame.rank))
        outputs = None if model.outputs is None else Outputs.read(tree.table("outputs"), frame)
        counts = {len(each.offset) for each in (outputs, model.outputs) if each is not None}
        forms = {(each.input_size, each.continuous) for each in (operators, model.dynamics)}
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
        return StatisticalTracker(self, model, start, parameters)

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
        own = {name: value for name, value in vars(self).items() if name not in apart}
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


class StatisticalTracker(Tracker):
    def __init__(
        self,
        certificate: StatisticalCertificate,
        model: Surrogate,
        start: Vector,
        values: Parameters,
    ) -> None:
        super().__init__(model)
        self._certificate, self._shaper = certificate, Shaper(certificate.shape)
        self._watch = certificate.region.watch(model, start, values)
        self._companion = certificate.companion.stepper(start, values, model.dt)

    def fill(self, bounds: Matrix, inputs: Matrix, reduced: Matrix) -> list[End]:
        certificate, horizon = self._certificate, self._certificate.horizon
        ends = [(horizon + 1, f"it is calibrated for {horizon} steps")]
        ends += self._watch(self.step, inputs, reduced)
        if (inside := min(len(reduced), min(ends)[0] - self.step)) < 1:
            return ends
        try:
            rich = self._companion.advance(inputs[: inside - 1])
        except Diverged:
            return [(self.step, "the certificate's richer model diverges on this input")]
        distances = certificate.companion.distances(self.model, reduced[:inside], rich)
        shape = self._shaper.advance(distances, inputs[: inside - 1])
        if isinstance(certificate.region, Ranges) and inside == horizon + 1:
            shape = distances + distances.mean(axis=0) / 4  # as format 1 was calibrated
        bounds[:inside] = certificate.scaled(shape)
        return ends
