"""Turn the final draft into a model, with its certificate and the evidence for it."""

from dataclasses import replace

import numpy as np

from romcert.files.documents import Tree
from romcert.learning.affine.draft import Draft, Reduction
from romcert.learning.affine.growth import FAILURE_PROBABILITY
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.affine.sweep import Swept
from romcert.learning.findings import Report
from romcert.learning.noise import SAFETY
from romcert.learning.oracle import Oracle
from romcert.learning.provenance import curves, restart_assumption
from romcert.model import Model
from romcert.model.certificates import Assumption, LinearCertificate
from romcert.model.certificates.scope import Scope
from romcert.model.dynamics.polynomial import Operators
from romcert.model.frame import Frame

METHOD = "re-projection in a Krylov space"


def assemble(
    krylov: Krylov, draft: Draft, chosen: Reduction, swept: Swept, assumed: tuple[Assumption, ...]
) -> Model:
    problem, reduced = draft.problem, chosen.operators
    frame = Frame(problem.reference, krylov.changes(draft.basis.T[: reduced.rank]).T, problem.norm)
    # Unwhitening leaves the basis a little skew. Its four uses in a bound each pay for that.
    skew = np.linalg.norm(frame.project(frame.basis.T) - np.eye(frame.rank), 2)
    certificate = LinearCertificate(
        kind=problem.certificate,
        assumptions=assumed,
        rich=draft.rich,
        failure_probability=0.0 if problem.promises.growth else FAILURE_PROBABILITY,
        tested=None if problem.declared_linear else _scope(draft, swept),
        further_basis=krylov.changes(draft.basis.T[reduced.rank :]).T,
        further_coordinates=np.eye(draft.basis.shape[1])[:, reduced.rank :],
        entry_gains=problem.norm.entry_gains(problem.size).copy(),
        rounding=draft.round_off + np.array([0, 4 * skew]),
        output_matrix=draft.gauge.outputs,
        output_gains=draft.output_gains,
    )
    constant = reduced.constant - reduced.input @ problem.base_input
    operators = Operators.affine(reduced.linear, reduced.input, constant)
    model = problem.model(frame, operators.with_fixed(problem.parameters))
    return replace(model, certificate=certificate, provenance=_provenance(draft, chosen))


def _scope(draft: Draft, swept: Swept) -> Scope:
    states = swept.state_range
    runs = {each.start: each for each in draft.training}.values()
    return Scope(
        swept.input_range,
        float(draft.problem.norm(np.abs(states).max(axis=0))),
        states,
        np.array([each.first(draft.evidence, draft.basis) for each in runs]),
        draft.problem.horizon if swept.complete else 0,
    )


def _linearity(problem: LinearProblem, oracle: Oracle, runs: int) -> Assumption:
    queries = oracle.spent["testing the range"]
    if problem.declared_linear:
        return Assumption(
            "The step is affine in state and input everywhere.",
            f"Declared by the {'user' if problem.promises.affine else 'solver'}, and not "
            f"refuted by {queries} steps. No whole run was made.",
        )
    longest = (problem.info.max_batch or problem.horizon) if problem.info.rollout else 1
    how = f"in rollouts of {longest:,} steps" if longest > 1 else "each step from the answer before"
    how = "each in one rollout" if longest >= problem.horizon else how
    return Assumption(
        "The step is affine in state and input within the scope, and the same at every time.",
        f"Every step of {runs} whole run(s) of the solver, {how}, agrees with one linear map "
        f"within the noise. So do {queries} steps spread over the range of each entry and input.",
    )


def assumptions(draft: Draft, oracle: Oracle, report: Report, runs: int) -> tuple[Assumption, ...]:
    """With the evidence for each, which includes so many whole `runs`."""
    problem, noise = draft.problem, draft.evidence.step_noise
    if declared := problem.promises.growth:
        growth = Assumption(
            f"l steps stretch no difference of states by more than {declared.constant:g} × "
            f"{declared.rate:g}^l in the {problem.norm.name} norm.",
            f"Declared by the user, and not refuted by {draft.evidence.queried} queries.",
        )
    else:
        largest = draft.rich.growth(np.linspace(0, problem.horizon, 200)).max()
        growth = Assumption(
            f"Within the horizon, differences of states grow at most {largest:.3g} times in the "
            f"{problem.norm.name} norm.",
            f"{draft.evidence.probes.shape[1]} Gaussian probes.",
        )
    return (
        restart_assumption(report),
        _linearity(problem, oracle, runs),
        Assumption(
            f"One step's noise is at most {noise.absolute:.2g} + {noise.relative:.2g} × its size.",
            f"{report['noise'].detail} The limit is {SAFETY:g} times what was measured or, where "
            "rounding explains it all, the most that rounding can add.",
        ),
        growth,
    )


def _provenance(draft: Draft, chosen: Reduction) -> Tree:
    rank, size = chosen.operators.rank, draft.basis.shape[1]
    # Half as far again shows in the report what a higher rank would gain.
    top = rank if draft.problem.sizing.basis is not None else min(size, rank + 1 + rank // 2)
    ranks = sorted({*np.linspace(1, top, 8).astype(int).tolist(), rank})
    tried, scale = [draft.reduction(each) for each in ranks], draft.distance or 1
    rich, tail = draft.trace(draft.training[0])
    error = draft.gaps(draft.training[0], rich, chosen.operators, draft.gauge)[:, 0]
    return {
        "method": METHOD,
        "krylov_vectors": len(draft.evidence.image),
        "projection": chosen.projection,
        "exact": chosen.projection == "Galerkin",
        "evidence": "Fresh queries agree with the learned map to within the solver's noise.",
        "ranks": {
            "rank": ranks,
            "error": [min(each.error / scale, 1e100) for each in tried],
            "bound": [min(each.bound / scale, 1e100) for each in tried],
        },
        "training": curves(draft.problem.info.dt, error=error, bound=error + tail),
    }
