"""Turn the final draft into a model, with its certificate and the evidence for it."""

import numpy as np

from romcert.files.documents import Tree
from romcert.learning.affine.draft import Draft, Reduction
from romcert.learning.affine.growth import FAILURE_PROBABILITY
from romcert.learning.affine.sweep import Swept
from romcert.learning.affine.whole_runs import CheckedRun
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.noise import SAFETY
from romcert.learning.provenance import curves, restart_assumption
from romcert.linalg import lengths
from romcert.model import Model
from romcert.model.certificates import Assumption, LinearCertificate
from romcert.model.certificates.scope import Scope
from romcert.model.frame import Frame
from romcert.model.operators import Operators
from romcert.model.outputs import Outputs


def assemble(
    draft: Draft, chosen: Reduction, swept: Swept, runs: list[CheckedRun], diagnosis: Diagnosis
) -> Model:
    job, krylov, reduced = draft.job, draft.krylov, chosen.operators
    size = draft.basis.shape[1]
    further = np.eye(size)[:, reduced.rank :]
    frame = Frame(job.reference, draft.changes(np.eye(reduced.rank, size)).T, job.norm)
    outputs = job.whitening.functionals(
        np.empty((0, job.size)) if job.outputs is None else job.outputs
    )
    skew = np.linalg.norm(frame.project(frame.basis.T) - np.eye(frame.rank), 2)
    certificate = LinearCertificate(
        kind="deterministic" if job.spec.growth else "probabilistic",
        assumptions=_assumptions(draft, diagnosis, runs),
        rich=draft.rich,
        failure_probability=0.0 if job.spec.growth else FAILURE_PROBABILITY,
        tested=None if job.declared_linear else _scope(draft, swept),
        further_basis=draft.changes(further.T).T,
        further_coordinates=further,
        entry_gains=job.whitening.entry_gains(job.size),
        rounding=draft.round_off + np.array([0, 4 * skew]),
        output_matrix=krylov.basis.coordinates(outputs)[:, : len(draft.basis)] @ draft.basis,
        output_gains=lengths(outputs),
    )
    constant = reduced.constant - reduced.input @ job.base_input
    operators = Operators.affine(reduced.linear, reduced.input, constant)
    return Model(
        job.name,
        job.info.dt,
        frame,
        operators.with_fixed(job.parameters),
        frame.reference,
        None if job.outputs is None else Outputs.of(job.outputs, frame),
        job.model_fields(),
        certificate,
        _provenance(draft, chosen),
    )


def _scope(draft: Draft, swept: Swept) -> Scope:
    states = swept.state_range
    exercises = {each.start: each for each in draft.training}.values()
    return Scope(
        swept.input_range,
        float(draft.job.norm(np.abs(states).max(axis=0))),
        states,
        np.array([each.first(draft.krylov, draft.basis) for each in exercises]),
        draft.job.horizon if swept.complete else 0,
    )


def _linearity(draft: Draft, runs: list[CheckedRun]) -> Assumption:
    job, oracle = draft.job, draft.krylov.oracle
    queries = oracle.spent["testing the range"]
    if job.declared_linear:
        return Assumption(
            "The step is affine in state and input everywhere.",
            f"Declared by the {'user' if job.spec.affine else 'solver'}, and not refuted by "
            f"{queries} steps. No whole run was made.",
        )
    longest = oracle.uninterrupted_steps
    how = (
        "each step from the answer before" if longest == 1 else f"in rollouts of {longest:,} steps"
    )
    how = "each in one rollout" if longest >= job.horizon else how
    return Assumption(
        "The step is affine in state and input within the scope, and the same at every time.",
        f"Every step of {len(runs)} whole run(s) of the solver, {how}, agrees with one linear map "
        f"within the noise. So do {queries} steps spread over the range of each entry and input.",
    )


def _assumptions(
    draft: Draft, diagnosis: Diagnosis, runs: list[CheckedRun]
) -> tuple[Assumption, ...]:
    job, noise, report = draft.job, draft.noise, diagnosis.report
    if declared := job.spec.growth:
        growth = Assumption(
            f"l steps stretch no difference of states by more than {declared.constant:g} × "
            f"{declared.rate:g}^l in the {job.norm.name} norm.",
            f"Declared by the user, and not refuted by {draft.krylov.queried} queries.",
        )
    else:
        largest = draft.rich.growth(np.linspace(0, job.horizon, 200)).max()
        growth = Assumption(
            f"Within the horizon, differences of states grow at most {largest:.3g} times in the "
            f"{job.norm.name} norm.",
            f"{draft.krylov.seeds['probes'].shape[1]} Gaussian probes.",
        )
    return (
        restart_assumption(report),
        _linearity(draft, runs),
        Assumption(
            f"One step's noise is at most {noise.absolute:.2g} + {noise.relative:.2g} × its size.",
            f"{report['noise'].detail} The limit is {SAFETY:g} times what was measured or, where "
            "rounding explains it all, the most that rounding can add.",
        ),
        growth,
    )


def _provenance(draft: Draft, chosen: Reduction) -> Tree:
    rank, size = chosen.operators.rank, draft.basis.shape[1]
    top = rank if draft.job.spec.basis is not None else min(size, rank + 1 + rank // 2)
    ranks = sorted({*np.linspace(1, top, 8).astype(int).tolist(), rank})
    tried, scale = [draft.reduction(each) for each in ranks], draft.distance or 1
    rich, tail = draft.trace(draft.training[0], draft.rich)
    error = lengths(draft.gap(draft.training[0], rich, chosen.operators))
    return {
        "method": "re-projection in a Krylov space",
        "krylov_vectors": len(draft.krylov.basis),
        "projection": chosen.projection,
        "exact": chosen.projection == "Galerkin",
        "evidence": "Fresh queries agree with the learned map to within the solver's noise.",
        "ranks": {
            "rank": ranks,
            "error": [min(each.error / scale, 1e100) for each in tried],
            "bound": [min(each.bound / scale, 1e100) for each in tried],
        },
        "training": curves(draft.job.info.dt, error=error, bound=error + tail),
    }
