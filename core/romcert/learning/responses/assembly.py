"""Turn tested step responses into a model, with its certificate and the evidence for it."""

from dataclasses import replace
from functools import partial

import numpy as np

from romcert.arrays import EPS, Matrix, Vector
from romcert.files.documents import Tree
from romcert.learning.aims import Outcome, smallest_within
from romcert.learning.noise import SAFETY
from romcert.learning.problem import Problem
from romcert.learning.ranks import candidate_ranks
from romcert.learning.responses.experiments import Findings
from romcert.learning.responses.measured import Measured, Responses, largest
from romcert.learning.responses.realisation import Realisation, realise
from romcert.learning.responses.reduction import Reducer, Reduction
from romcert.linalg import orthonormal
from romcert.model.certificates import Assumption
from romcert.model.certificates.superposition import SuperpositionCertificate
from romcert.model.dynamics import Dynamics, Operators
from romcert.model.dynamics.startup import Startup, in_blocks, in_own_inputs
from romcert.model.frame import Frame
from romcert.model.norm import Norm
from romcert.model.parameters import Parameter

METHOD = "superposition of step responses"
WELL_CONDITIONED = 1e6
"""A basis is made orthonormal only if that leaves ten digits of the dynamics."""


def assemble(problem: Problem, findings: Findings, untested: str = "") -> Outcome:
    """`untested` says what no run has checked."""
    responses, size = findings.responses, problem.size
    problem = replace(problem, reference=responses.free[0, :size].copy())
    if problem.outputs is not None:  # what adds up in the entries may do so in an output too
        own, implied = findings.noise[:size], np.abs(problem.outputs) @ findings.noise[:size]
        findings = replace(findings, noise=np.maximum(findings.noise, np.append(own, implied)))
    rich = realise(responses, findings.noise, len(problem.output_rows))
    tails = np.array([_noise(problem, findings, rich), rich.misfit])
    of_norm = [largest_norm(problem.norm, each) for each in tails[:, :size]]
    reducer = Reducer(problem, findings, rich, np.column_stack([of_norm, tails[:, size:]]))
    chosen, tried = _smallest(reducer)

    certificate = SuperpositionCertificate(
        assumptions=_assumptions(findings, reducer, untested),
        rich=_dynamics(rich.operators, responses, ()),
        rich_basis=rich.basis[:size],
        embedding=chosen.embedding,
        separation=reducer.separation,
        output_matrix=reducer.output_matrix,
        tails=reducer.tails,
        entry_tails=tails[:, :size],
        base_input=responses.base_input,
        swings=np.abs(responses.swings),
        input_range=findings.box,
        horizon=responses.horizon,
        test_runs=len(findings.tests),
    )
    frame = Frame(
        problem.reference, rich.basis[:size] @ chosen.embedding, problem.norm, restarts=False
    )
    model = problem.model(frame, _dynamics(chosen.operators, responses, problem.parameters))
    record = {
        "method": METHOD,
        "exact": False,
        "evidence": f"The richer model has order {rich.order}.",
        "ranks": tried,
    }
    cause = "the solver's noise, or a response that needs a higher order than can be fitted"
    return Outcome(
        replace(model, certificate=certificate, provenance=record),
        reducer.aim,
        chosen.reached,
        cause,
    )


def _smallest(reducer: Reducer) -> tuple[Reduction, Tree]:
    """Also the bound at each rank that was tried, as a share of the motion."""
    tried = dict[int, Reduction]()
    wanted = candidate_ranks(reducer.problem.sizing, reducer.singular_values)
    low, high = (min(each, len(reducer.singular_values)) for each in (wanted[0], wanted[-1]))
    chosen = smallest_within(
        reducer.aim, range(low, high + 1), lambda n: tried.setdefault(n, reducer.reduction(n))
    )
    ranks, motion = sorted(tried), reducer.aim.motion.state or 1
    bounds = [min(tried[rank].reached.state / motion, 1e100) for rank in ranks]
    return _orthonormal(reducer, chosen), {"rank": ranks, "bound": bounds}


def _noise(problem: Problem, findings: Findings, rich: Realisation) -> Vector:
    """Of each entry: what the tests showed, its own rounding, and our round-off."""
    responses, runs = findings.responses, [test.run for test in findings.tests]
    shares = ((run.inputs - responses.base_input) / responses.swings for run in runs)
    rest, start = np.zeros(rich.order), responses.free[0]
    courses = [rich.operators.simulate(rest, in_blocks(each, responses.lag)) for each in shares]
    activities = [responses.activity(run.inputs) for run in runs]
    farthest = np.max([rest, *map(largest, courses)], axis=0)
    noise = findings.noise.copy()
    for entries in responses.blocks:
        basis, own = rich.basis[entries], noise[entries]
        for run, states, activity in zip(runs, courses, activities, strict=True):
            errors = run.of(entries) - start[entries]
            errors -= states @ basis.T
            np.abs(errors, out=errors)
            errors -= np.outer(activity, rich.misfit[entries])
            np.maximum(own, SAFETY * errors.max(axis=0), out=own)
        own += 64 * EPS * rich.order * (np.abs(basis) @ farthest)
    return np.asarray(noise + coarsening(problem, findings) * responses.rounding)


def coarsening(problem: Problem, findings: Findings) -> Vector:
    """How many times the rounding of the responses a run in scope may have, since it goes farther.

    From 99 to 101, the last printed digit grows tenfold. An output is rounded as its entries are.
    """
    farthest, seen = findings.responses.by_entry(partial(_sizes, findings.box))
    seen = np.where(seen > 0, seen, np.inf)
    decades = np.floor(np.log10(np.maximum(farthest / 10 ** np.floor(np.log10(seen)), 1)))
    entries = np.maximum(10**decades, farthest / seen)[: problem.size]
    return np.append(entries, [entries[row != 0].max(initial=1) for row in problem.output_rows])


def _sizes(box: Matrix, responses: Responses) -> Matrix:
    """Of each entry: the largest in any run in scope, and in the runs that were measured."""
    middle, spread = responses.reach(box)
    # The reach leaves out what rounding hides of the responses, which is far less than 1%.
    farthest = (np.abs(middle) + 1.01 * spread).max(axis=0) + responses.rounding
    moved = (largest(responses.free + each) for each in responses.steps[0])
    return np.array([farthest, np.max([largest(responses.free), *moved], axis=0)])


def largest_norm(norm: Norm, sizes: Vector) -> float:
    """Of any state whose entries are at most so large."""
    return float(
        (norm if norm.values is None else replace(norm, values=np.abs(norm.values)))(sizes)
    )


def _orthonormal(reducer: Reducer, chosen: Reduction) -> Reduction:
    """The same model on an orthonormal basis, unless the state hides some coordinates."""
    seen = reducer.separation @ chosen.embedding
    if len(seen) < seen.shape[1] or not np.linalg.cond(seen) < WELL_CONDITIONED:
        return chosen
    turn, old = orthonormal(seen).T @ seen, chosen.operators
    back = np.linalg.inv(turn)
    operators = Operators.affine(turn @ old.linear @ back, turn @ old.input, turn @ old.constant)
    return replace(chosen, operators=operators, embedding=chosen.embedding @ back)


def _dynamics(operators: Operators, responses: Measured, fixed: tuple[Parameter, ...]) -> Dynamics:
    """In the user's own inputs."""
    found = in_own_inputs(operators, responses.base_input, responses.swings, responses.lag)
    if isinstance(found, Startup):
        return Startup.of(found.operators.with_fixed(fixed), found.base_input)
    return found.with_fixed(fixed)


def _assumptions(findings: Findings, reducer: Reducer, untested: str) -> tuple[Assumption, ...]:
    lag, names = (
        findings.responses.lag,
        ", ".join(dict.fromkeys(test.name for test in findings.tests)),
    )
    agreed = (
        f"Every step of {len(findings.tests)} further whole run(s) agrees with the sum of the step "
        f"responses, within the noise: {names}. "
    )
    if findings.gaps and max(findings.gaps) > 0.01:
        untested += (
            "A limit could hide where no run went: in the last {:.0%} of an entry's range, or "
            "{:.0%} of that of a difference of two."
        ).format(*findings.gaps)
    return (
        Assumption(
            "Within the scope the solver is linear, and the same at every time"
            + (f" after its first {lag} step(s)." if lag else "."),
            (agreed * bool(findings.tests) + untested).strip(),
        ),
        Assumption(
            f"A run's own noise is at most {reducer.tails[0, 0]:.2g} in the norm of the state.",
            f"The rounding of its numbers, and {SAFETY:g} times or more what the tests missed.",
        ),
        Assumption(
            "The responses hide no pattern below their rounding.",
            f"A model of order {reducer.rich.order} follows them. What it misses beyond their "
            "rounding is in the bound.",
        ),
    )
