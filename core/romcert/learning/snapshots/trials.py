"""Judge one candidate by how its fits predict the data that they were not given."""

from dataclasses import dataclass

import numpy as np

from romcert.learning.polynomial.selection import radius_of
from romcert.learning.snapshots.fitting import Fitter, Setting
from romcert.learning.snapshots.folds import Study
from romcert.learning.snapshots.stretches import Follower, Stretch

DIVERGED = 10.0
"""An error of ten times the motion is a divergence, whether or not it has overflowed yet."""
OWN_WEIGHT = 2.0
"""Of the error on its own data. If no fit predicts what is left out, that error must decide."""
MOST_DISTRUST = 10.0
"""A model that runs away must be this much better than one that does not: some systems do grow."""


@dataclass(frozen=True, eq=False)
class Trial:
    fitter: Fitter
    setting: Setting
    model: Follower
    """Fitted to all data."""
    left_out: float
    """The typical error on data left out, as a share of the motion."""
    worst: float
    """The largest error on any data."""
    score: float


def tried(fitter: Fitter, setting: Setting, handicap: float, to_beat: float) -> Trial | None:
    """None as soon as its score, which `handicap` multiplies, cannot be below `to_beat`."""
    study, squares, worst = fitter.shape.study, 0.0, 0.0
    for fold in study.folds:
        typical, largest = errors(fitter.fit(fold, setting), fold.left_out, study)
        squares, worst = squares + typical**2 / len(study.folds), max(worst, largest)
        if handicap * squares**0.5 >= to_beat:
            return None
    model = fitter.fit(study.whole, setting)
    own, largest = errors(model, study.whole.kept, study)
    # Errors at round-off count as equal, so that the simpler model wins among exact ones.
    score = handicap * (squares**0.5 + OWN_WEIGHT * own + 1e-13)
    if own >= DIVERGED or score >= to_beat or (score := score * _distrust(model, study)) >= to_beat:
        return None
    return Trial(fitter, setting, model, squares**0.5, max(worst, largest), score)


def errors(model: Follower, stretches: list[Stretch], study: Study) -> tuple[float, float]:
    """The typical and the largest error.

    On a long chaotic run every model ends far off, and one that decays to the mean looks best. So
    the typical error is the geometric mean of those over whole stretches and over windows.
    """
    found = []
    for stretch in stretches:
        found.append(model.squares(stretch))
        if not found[-1][0].max() < (DIVERGED * study.motion) ** 2:
            return DIVERGED, DIVERGED
    whole, windowed = (np.hstack(each) / study.motion**2 for each in zip(*found, strict=True))
    return min(DIVERGED, float(whole.mean() * windowed.mean()) ** 0.25), float(whole.max()) ** 0.5


def _distrust(model: Follower, study: Study) -> float:
    """From 1 for a model that stays in bounds on a longer run, up to `MOST_DISTRUST`."""
    ends = dict.fromkeys([study.runs[0], study.runs[len(study.runs) // 2], study.runs[-1]])
    if model.operators.degree <= 1:
        growth = max(radius_of(model.stepping(run)) for run in ends)
        # Its growth over four times the longest run.
        exponent = 4 * max(run.steps for run in study.runs) * np.log(max(growth, 1))
        return float(np.exp(min(exponent, np.log(MOST_DISTRUST))))
    # The same inputs backwards cannot take a sound model five times as far.
    reach = 5 * max(np.abs(run.coordinates).max() for run in study.runs)
    longer = (model.follow(Stretch(run, 0, 2 * run.steps), model.stepping(run)) for run in ends)
    return 1.0 if all(np.abs(each).max() <= reach for each in longer) else MOST_DISTRUST
