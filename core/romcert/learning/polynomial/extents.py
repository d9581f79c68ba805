"""Set the envelope of a statistical certificate from the traits of its calibration runs."""

from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.linalg import lengths, triangle, unlike_rows
from romcert.model import Model
from romcert.model.case import Case
from romcert.model.certificates.envelope import Envelope, Gauges
from romcert.model.norm import Norm

WATCHED_ENTRIES = 128
"""With so many, reading them costs about as much as a quadratic model's step at rank 15."""
ENTRY_MARGIN, COORDINATE_MARGIN = 0.01, 0.25
"""The least margins, as shares of the largest motion. The extremes of what hardly moves scatter
over decades between like runs, and a model of high rank has dozens of such coordinates."""


@dataclass(frozen=True, eq=False)
class Extents:
    """How far each calibration run goes."""

    gauges: Gauges
    extremes: dict[str, Floats]
    """For each trait, (runs, 2, columns): the lowest and the highest value in each run."""
    least_margins: dict[str, Vector | float]

    @classmethod
    def of(cls, model: Model, cases: list[Case], norm: Norm) -> "Extents":
        states = np.vstack([case.reduced for case in cases])
        usual_start = np.mean([case.reduced[0] for case in cases], axis=0)
        ties = _ties(np.vstack([case.inputs for case in cases]))
        gauges = Gauges(_distinct_entries(model.basis, states), ties, usual_start, norm)

        def traits(case: Case) -> dict[str, Matrix]:
            at_start = gauges.at_start(model, case.start, case.parameters)
            return at_start | gauges.along(model, case.inputs, case.reduced)

        runs = [_extremes(traits(case)) for case in cases]
        extremes = {name: np.array([run[name] for run in runs]) for name in runs[0]}
        motion = float(np.ptp(states, axis=0).max())
        rounding = 1e-12 * (motion + norm(cases[0].start) + lengths(usual_start[None]))
        swings = np.ptp(extremes["inputs"], axis=(0, 1))
        steepest = (extremes["jumps"] / np.where(swings > 0, swings, 1)).max(initial=0)
        shares = np.repeat([ENTRY_MARGIN, COORDINATE_MARGIN], [len(gauges.entries), model.rank])
        least_margins: dict[str, Vector | float] = {
            "start": rounding,
            "ties": 0.01,  # of the inputs' deviations: ample for inputs that were typed or rounded
            # The steepest of 19 runs is a poor guide, and few of them may jump in any one input.
            "jumps": steepest * swings,
            "holds": 1.0,  # two samples of a smooth signal can be equal, on either side of a peak
            "states": shares * motion * lengths(gauges.directions(model)),
        }
        return cls(gauges, extremes, least_margins)

    def limits(self, trait: str, without: int | None = None) -> Matrix:
        """The extremes of the runs, each with a margin for new runs that go a little farther."""
        runs = self.extremes[trait]
        runs = runs if without is None or len(runs) == 1 else np.delete(runs, without, axis=0)
        ends = np.array([runs[:, 0].min(axis=0), runs[:, 1].max(axis=0)])
        # As far again as the farthest run lies from the median one: with 19 runs, about one new
        # run in 200 goes beyond that, whether the tail is normal or exponential. A quarter of the
        # width serves where the runs hardly differ.
        margins = np.maximum(np.abs(ends - np.median(runs, axis=0)), (ends[1] - ends[0]) / 4)
        margins = np.maximum(margins, self.least_margins.get(trait, 0.0))
        limits = np.array([ends[0] - margins[0], ends[1] + margins[1]])
        if trait in ("start", "jumps", "holds"):  # sizes, of which only too much is unlike
            limits[0] = 0
        return limits

    def envelope(self, state_limits: Matrix) -> Envelope:
        """With the limits that the solver's answers leave for the states."""
        limits = {name: self.limits(name) for name in self.extremes} | {"states": state_limits}
        unlike = set[int]()
        for name, runs in self.extremes.items():
            unlike |= set(np.flatnonzero(_leave(runs, limits[name])).tolist())
            # Only a run that holds a record can leave the limits that the others set.
            holders = {*runs[:, 0].argmin(axis=0).tolist(), *runs[:, 1].argmax(axis=0).tolist()}
            unlike |= {run for run in holders if _leave(runs[run], self.limits(name, run))}
        return Envelope(self.gauges, limits, len(unlike))


def _extremes(traits: dict[str, Matrix]) -> dict[str, Matrix]:
    """A run of one step has no change of input, which counts as none."""
    return {
        name: np.array([rows.min(0), rows.max(0)]) if len(rows) else np.zeros((2, rows.shape[1]))
        for name, rows in traits.items()
    }


def _leave(extremes: Floats, limits: Matrix) -> np.typing.NDArray[np.bool]:
    return np.asarray(((extremes < limits[0]) | (extremes > limits[1])).any(axis=(-2, -1)))


def _ties(inputs: Matrix) -> Matrix:
    """Rows that combine the standardised inputs into something that varies little."""
    varied = np.ptp(inputs, axis=0) > 0
    deviations = inputs[:, varied].std(axis=0)
    standard = (inputs - inputs.mean(axis=0))[:, varied] / deviations
    variances, directions = np.linalg.eigh(standard.T @ standard / len(inputs))
    # Independent inputs give variances near 1, and are bounded well enough by their own ranges.
    return np.asarray((directions.T[variances < 0.1] / deviations) @ np.eye(len(varied))[varied])


def _distinct_entries(basis: Matrix, states: Matrix) -> Indices:
    """Those that move most differently in these states."""
    if len(basis) <= WATCHED_ENTRIES:
        return np.arange(len(basis))
    return unlike_rows(basis @ triangle(states - states.mean(axis=0)).T, WATCHED_ENTRIES)
