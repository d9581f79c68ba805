"""The stages of learning from snapshots."""

from dataclasses import replace
from itertools import product

from romcert.errors import OutOfReach
from romcert.learning.polynomial import recordings, terms
from romcert.learning.polynomial.fits import Inference
from romcert.learning.polynomial.frames import Projected, find_modes
from romcert.learning.polynomial.pipeline import within_tolerance
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.polynomial.selection import Candidate, RolloutScorer
from romcert.model import Model
from romcert.model.certificates import Uncertified


def learn(problem: PolynomialProblem) -> Model:
    stored, stated = recordings.stored(problem), problem.stated_terms
    modes = find_modes(problem, stored)
    runs = [Projected.of(each, modes) for each in stored]
    options = [stated] if stated else [terms.up_to(1), terms.up_to(2)]

    def fit(rank: int) -> Candidate:
        inference, found = Inference(problem, runs, rank), list[Candidate]()
        for families, lag in product(options, problem.memory.lags or (0,)):
            name = f"operator inference from snapshots, lag {lag}"
            # The plainest fit must be determined. Richer ones are offered only if they are.
            try:
                found += inference.whole(families, lag, name, strict=not lag)
            except OutOfReach:
                if not found:
                    raise
        return RolloutScorer(problem, runs, rank).best(found)

    reason = "It was fitted to stored `snapshots`. A bound needs a solver to query."
    return replace(within_tolerance(modes, runs, fit), certificate=Uncertified(reason=reason))
