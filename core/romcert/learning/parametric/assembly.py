"""Choose the rank, and put the model together with its certificate and the evidence for it."""

from dataclasses import dataclass, replace

import numpy as np

from romcert.arrays import EPS, Matrix
from romcert.learning.aims import Aim, Outcome, Reached, smallest_within
from romcert.learning.parametric.calibration import Calibration, magnification
from romcert.learning.parametric.family import Family
from romcert.learning.parametric.interpolation import Fit
from romcert.learning.parametric.sites import Gauge, Site, Source, at_worst, startup_steps, watched
from romcert.learning.ranks import candidate_ranks
from romcert.model.certificates import Assumption
from romcert.model.certificates.parametric import ParametricCertificate
from romcert.model.frame import Frame


@dataclass(frozen=True, eq=False)
class Evidence:
    source: Source
    fit: Fit
    calibration: Calibration
    outright: list[Site]
    gap: float
    """The largest share of an entry's range, over all sites, that no run reached."""
    coverage: float
    corners: int


@dataclass(frozen=True)
class Truncation:
    rank: int
    reached: Reached


def method_of(source: Source) -> str:
    return f"interpolation of {source.method}"


def assemble(aim: Aim, evidence: Evidence) -> Outcome:
    fit, family, found = evidence.fit, evidence.fit.family, evidence.calibration
    problem, size = family.problem, len(family.shapes)
    tails = found.tails.copy()
    tails[0] += evidence.source.charge + _round_off(family)
    places = [site.values for site in evidence.outright] + found.places
    chosen = _smallest(family, aim, places, tails)
    certificate = ParametricCertificate(
        assumptions=_assumptions(evidence),
        rich=family.on_basis(size),
        output_matrix=problem.output_rows @ family.basis,
        tails=tails,
        base_input=problem.base_input,
        swings=np.abs(problem.input_swing),
        input_range=problem.box,
        horizon=problem.horizon,
        coverage=evidence.coverage,
        draws=len(found.places),
        corners=evidence.corners,
        further_basis=family.basis[:, chosen.rank :].copy(),
    )
    basis = family.basis[:, : chosen.rank].copy()
    frame = Frame(problem.reference, basis, problem.norm, restarts=False)
    record = {
        "method": method_of(evidence.source),
        "exact": False,
        "evidence": f"A polynomial of degree {fit.degree} was fitted at {len(fit.sites)} "
        f"parameter values. The richer model has rank {size}.",
    }
    if problem.sizing.output_tolerance is not None:  # in full, for the job at one design
        record["output_tolerance"] = problem.sizing.output_tolerance.tolist()
    model = problem.model(frame, family.on_basis(chosen.rank))
    cause = "the solver's noise, or the width of the range of `parameters`"
    model = replace(model, certificate=certificate, provenance=record)
    return Outcome(model, aim, chosen.reached, cause)


def _smallest(
    family: Family, aim: Aim, places: list[dict[str, float]], tails: Matrix
) -> Truncation:
    """Judged by its largest bound at these values, under any input."""
    problem, size = family.problem, len(family.shapes)
    whole, courses = Gauge.of(problem, family.shapes), [*map(family.courses, places)]

    def truncation(rank: int) -> Truncation:
        left_out = Gauge(whole.separation[:, rank:], whole.output_matrix[:, rank:], whole.inputs)
        gaps = np.max([left_out.worst(each[..., rank:]) for each in courses], axis=0)
        return Truncation(rank, at_worst(problem, gaps + tails))

    ranks = candidate_ranks(problem.sizing, family.singular_values)
    return smallest_within(aim, range(min(ranks[0], size), min(ranks[-1], size) + 1), truncation)


def _round_off(family: Family) -> Matrix:
    """Of a prediction. It adds up over the steps, and the filters' shares may cancel."""
    problem, rich = family.problem, family.on_basis(len(family.shapes))
    # The inputs enter with their offsets.
    offsets = 1 + (np.abs(problem.box).max(axis=0) / np.abs(problem.input_swing)).sum()
    filtered = offsets * np.abs(family.filtered).max(axis=(0, 1))
    coordinates = problem.horizon * np.abs(rich.readout).sum(axis=0) @ filtered
    entries = 4 * EPS * (np.abs(problem.reference) + np.abs(family.basis) @ coordinates)
    return watched(problem, np.append(entries, np.abs(problem.output_rows) @ entries))


def _assumptions(evidence: Evidence) -> tuple[Assumption, ...]:
    source, found = evidence.source, evidence.calibration
    unreached = f" A limit could hide in the last {evidence.gap:.0%} of an entry's range."
    lag = startup_steps(source.problem, evidence.outright[0].courses)
    drawn = f"{len(found.places)} random values that took no part in the fit"
    known = f"The response to every input is known at {evidence.corners} corners"
    sketches = Assumption(
        f"At {drawn}, one run under random inputs stands for every input.",
        f"The bound holds {magnification(source.problem):.0f} times the largest error of each, or "
        "what step responses then showed there. For a linear solver this is proved to cover any "
        "input, but for a chance that the stated share includes.",
    )
    return (
        Assumption(
            "At each parameter value the solver is linear within the scope, and the same at every "
            f"time{f' after its first {lag} step(s)' * bool(lag)}.",
            f"It was tested at each corner and each random value. {source.tests} whole runs took "
            "part, and some took its states to their ends at the values where they go farthest."
            + (unreached if evidence.gap > 0.01 else ""),
        ),
        Assumption(f"{known}{f', and at {drawn}' * (not found.sketched)}.", source.evidence),
        *[sketches] * found.sketched,
        Assumption(
            "The solver's noise is nowhere larger than at the values that were tested.",
            "What any test missed is in the bound, as if a run stayed on it.",
        ),
    )
