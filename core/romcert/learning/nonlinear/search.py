"""Choose a closure's setting and size, by rollouts of small fits on the runs left out."""

from dataclasses import replace
from functools import cache

from romcert.learning.nonlinear.regression import Setting
from romcert.learning.nonlinear.study import Study
from romcert.learning.polynomial.measured import Measured
from romcert.learning.polynomial.selection import MUST_GAIN
from romcert.learning.ranks import has_tolerance
from romcert.model.dynamics import Closure

TRIAL_CENTRES, CENTRES, COMPANION_CENTRES = 320, 512, 2048
"""A trial takes a tenth of a second, and the companion a few seconds."""
SIZES = (0.25, 0.5, 1.0, 1.25, 1.5, 2.0)
"""Of a model, times `CENTRES`."""
BEHIND = 6.0
"""The companion's error on the hardest runs is the floor of the bound. A model that errs by less
than so many times the companion is slower, and has no lower bound."""
LADDERS: dict[str, tuple[float, ...]] = {
    "damping": (1e-13, 1e-9, 1e-7, 1e-5, 1e-3),
    "lag": (0, 1, 2, 4, 8),
    "steepness": (0.25, 0.5, 0.625, 0.75, 0.875, 1.0),
    "width": (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0),
    "input_weight": (0.03, 0.1, 0.3, 1.0, 3.0),
    "ridge": (1e-14, 1e-9, 1e-7, 1e-5),
}
NARROW = Setting(steepness=0.75, width=1.0, input_weight=0.1)
"""A second start. Wide kernels can stray on a sharp feature, where no small change helps them."""
MOST_DELAYED = 200
"""Coordinates times the lag. Few entries need a long memory, and many hold their own."""
HARD_RUNS = 5.0
"""A closure can err by so much more on the worst of many runs than on a few that are left out."""
SMALLER, AS_GOOD = 0.8, 1.03
"""The ratio of two ranks to try, and of errors that count as equal. The hardest of many runs lose
several times as much from missing modes as the few that are left out."""


def meets_aim(study: Study, measured: Measured, margin: float = 1) -> bool:
    return margin * HARD_RUNS * measured.excess(study.problem.sizing) <= 1


def best_setting(
    study: Study, rank: int, setting: Setting, memory: bool, final: bool = False
) -> Setting:
    """From `setting`, go along each ladder for as long as the error falls.

    Small fits favour smooth kernels, so the `final` choice is made with large ones.
    """
    centres, sweeps = (2 * CENTRES, 1) if final else (TRIAL_CENTRES, 2)

    @cache
    def score(trial: Setting) -> float:
        if trial.lag * rank > MOST_DELAYED * memory:
            return float("inf")
        return study.measure(study.fit(rank, trial, centres)).score

    setting = min(setting, replace(NARROW, lag=setting.lag), key=score)
    for name, ladder in sweeps * list(LADDERS.items()):
        place = ladder.index(getattr(setting, name))
        before = setting
        for onwards in (ladder[place + 1 :], ladder[:place][::-1]):
            for value in onwards if setting == before else ():
                trial = replace(setting, **{name: value})  # type: ignore[arg-type]
                if not score(trial) < MUST_GAIN * score(setting):
                    break
                setting = trial
    return setting


def smallest(study: Study, setting: Setting, companion: Measured) -> Closure:
    """The lowest rank and the fewest centres that meet the aim or, failing that, lose little."""
    rank, stated = _lowest_rank(study, setting), has_tolerance(study.problem.sizing)
    for size in SIZES:
        found = study.measure(closure := study.fit(rank, setting, int(size * CENTRES)))
        at_floor = size >= 1 and found.score <= BEHIND * companion.score
        if meets_aim(study, found) or (at_floor and not stated):
            break
    return closure


def _lowest_rank(study: Study, setting: Setting) -> int:
    def measured(rank: int) -> Measured:
        # The error of fewer centres would hide that of missing modes, which hard runs need most.
        return study.measure(study.fit(rank, setting, 2 * CENTRES))

    rank = min(study.rank, study.ranks[-1])
    best, sizing = measured(rank), study.problem.sizing
    while (lower := int(SMALLER * rank)) >= study.ranks[0]:
        found = measured(lower)
        # An output may need modes that the state's norm hardly sees.
        as_good = found.score <= AS_GOOD * best.score and (
            sizing.output_tolerance is None or found.excess(sizing) <= AS_GOOD * best.excess(sizing)
        )
        if not (as_good or meets_aim(study, found)):
            break
        rank, best = lower, min(best, found, key=lambda each: each.score)
    return rank
