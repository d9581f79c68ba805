"""Turn the final draft into a model, with its certificate and the evidence for it."""

import numpy as np

from romcert.arrays import EPS, Matrix
from romcert.files.documents import Tree
from romcert.learning.affine.draft import Draft, Reduction
from romcert.learning.affine.growth import FAILURE_PROBABILITY
from romcert.learning.affine.validation import TestedRange
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.noise import SAFETY
from romcert.learning.provenance import curves, restart_assumption
from romcert.linalg import lengths
from romcert.model import Model
from romcert.model.certificates import Assumption, LinearCertificate
from romcert.model.frame import Frame
from romcert.model.operators import Operators
from romcert.model.outputs import Outputs


def assemble(
    draft: Draft, chosen: Reduction, tested: TestedRange, diagnosis: Diagnosis, tests: int
) -> Model:
    job, krylov, reduced = draft.job, draft.krylov, chosen.operators
    size = draft.basis.shape[1]

    def in_states(coordinates: Matrix) -> Matrix:
        rows = job.whitening.unwhiten(krylov.basis.combine((draft.basis @ coordinates).T))
        return rows.T

    frame = Frame(job.reference, in_states(np.eye(size, reduced.rank)), job.norm)
    further = _further_starts(draft, reduced.rank)
    outputs = job.whitening.functionals(
        np.empty((0, job.size)) if job.outputs is None else job.outputs
    )
    skew = np.linalg.norm(frame.project(frame.basis.T) - np.eye(frame.rank), 2)
    certificate = LinearCertificate(
        kind="deterministic" if job.spec.growth else "probabilistic",
        assumptions=_assumptions(draft, diagnosis, tests),
        rich=draft.rich,
        failure_probability=0.0 if job.spec.growth else FAILURE_PROBABILITY,
        input_range=None if job.spec.affine else tested.inputs,
        radius=None if job.spec.affine else tested.radius,
        start_basis=in_states(further),
        start_coordinates=further,
        rounding=np.array(
            [16 * EPS * job.norm(np.abs(job.reference)), (size + 32) * EPS + 4 * skew]
        ),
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


def _further_starts(draft: Draft, rank: int) -> Matrix:
    """Orthonormal coordinates, beyond the first `rank`, that hold the initial states."""
    starts = draft.basis.T @ draft.krylov.seeds["starts"][: len(draft.basis)]
    directions, values, _ = np.linalg.svd(starts[rank:], full_matrices=False)
    return np.pad(directions[:, values > EPS * np.linalg.norm(starts)], [(rank, 0), (0, 0)])


def _assumptions(draft: Draft, diagnosis: Diagnosis, tests: int) -> tuple[Assumption, ...]:
    job, noise, report = draft.job, draft.krylov.noise, diagnosis.report
    where = "everywhere, as the user declared" if job.spec.affine else "within the scope"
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
        Assumption(
            f"The step is affine in state and input {where}.",
            f"{tests} fresh queries, up to the edge of the tested range, agree within the noise.",
        ),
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
