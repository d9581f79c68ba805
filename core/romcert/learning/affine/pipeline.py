"""The stages of learning an affine solver."""

import numpy as np

from romcert.arrays import Matrix
from romcert.errors import Diverged, OutOfReach
from romcert.learning.affine.appraisal import Appraisal, appraise, choose
from romcert.learning.affine.assembly import assemble
from romcert.learning.affine.draft import Draft, Exercise, Reduction
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.growth import STAGES, declared_growth, probe_factor, probed_growth
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.reach import Sketch
from romcert.learning.affine.sweep import Swept, sweep, sweep_steps
from romcert.learning.affine.whole_runs import check_runs, run_steps, run_whole
from romcert.learning.bases import orthonormal_rows
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.job import Job
from romcert.learning.noise import Envelope
from romcert.learning.oracle import Oracle
from romcert.learning.planning import Stage
from romcert.linalg import lengths
from romcert.model import Model
from romcert.model.certificates.growth import GrowthBound

ROUNDS = 24
"""Of refinement. Each gains a factor of two or more, so only a stalled job uses them all."""
NOISY = 0.08
"""The share of the bound from which noise is worth `DIRECT_COLUMNS` more queries."""
DIRECT_COLUMNS = 8
"""Leading columns of W to query directly. They carry nearly all of a run."""
WORTHWHILE = 0.02
"""The share of the bound that doubling the probes must save."""
LAST_QUERIES = 2
"""A test of superposition, and the first query once more."""


def stages(job: Job) -> tuple[Stage, ...]:
    """The first is a guess from the reference problems. It depends on the solver's spectrum."""
    chains = job.info.input_size + STAGES[0] + len(_distinct_starts(job)[0])
    exploring = min(job.size, round(chains * (12 + job.horizon**0.5 / 3)))
    found = (
        Stage("exploring the response", exploring + LAST_QUERIES, "an estimate"),
        Stage("testing the range", sweep_steps(job), "independent steps"),
        Stage("running the solver", run_steps(job), "whole runs"),
    )
    return tuple(each for each in found if each.steps)


def learn(oracle: Oracle, diagnosis: Diagnosis) -> Model:
    job = oracle.job
    _require_budget(oracle)
    oracle.begin("exploring the response")
    krylov = Krylov(oracle, diagnosis)
    explorer = Explorer(krylov, sweep_steps(job) + run_steps(job) + LAST_QUERIES)
    training, strangers = _seed(krylov)
    explorer.add_probes()

    oracle.begin("testing the range")
    swept = _sweep(explorer, training)
    explorer.reserve -= sweep_steps(job)

    oracle.begin("tightening the bound")
    draft, appraisal = _refine(explorer, swept.surplus, training, strangers)
    before = krylov.noise
    explorer.test_superposition()
    growth = draft.rich.growth if krylov.noise == before else _growth(explorer, more_probes=False)
    measured = np.empty(0)
    if appraisal.noise_share > NOISY and oracle.steps_left - explorer.reserve > DIRECT_COLUMNS:
        measured = krylov.column_errors(draft.basis[:, :DIRECT_COLUMNS])

    oracle.begin("running the solver")
    runs = list(check_runs(draft, swept))
    diagnosis.recheck(oracle)
    surplus = max([swept.surplus.absolute, *(run.surplus for run in runs)])
    draft.certify(growth, Envelope(surplus, swept.surplus.relative), measured)
    for run in runs:
        run.require_bounded(draft)

    chosen, met = choose(draft)
    if job.spec.tolerance and not met:
        raise _unreachable(explorer, draft, chosen)
    return assemble(draft, chosen, swept, runs, diagnosis)


def _require_budget(oracle: Oracle) -> None:
    job = oracle.job
    if not job.declared_linear and (tests := sweep_steps(job) + run_steps(job)) > oracle.steps_left:
        raise OutOfReach(
            f"max_steps = {job.spec.max_steps} is too few: testing that the solver is linear takes "
            f"{tests:,} steps. Raise it or, if the solver is linear by construction, skip the "
            "tests with affine=True."
        )


def _distinct_starts(job: Job) -> tuple[Matrix, list[int]]:
    """The initial states other than the reference, and the index of each training run's."""
    distinct = {job.reference.tobytes(): -1}
    states = [trial.initial_state for trial in job.training]
    indices = [distinct.setdefault(state.tobytes(), len(distinct) - 1) for state in states]
    rows = [states[indices.index(index)] for index in range(len(distinct) - 1)]
    return np.reshape(rows, (-1, job.size)), indices


def _seed(krylov: Krylov) -> tuple[list[Exercise], list[Exercise]]:
    """Query what W must hold. Return the training runs, and a step and noise unlike them."""
    job = krylov.job
    starts, indices = _distinct_starts(job)
    krylov.seed("starts", job.whitening.whiten(starts - job.reference))
    given = np.empty((0, job.size)) if job.spec.basis is None else job.spec.basis.T
    krylov.seed("basis", orthonormal_rows(job.whitening.whiten(given)))
    krylov.enclose("starts")
    krylov.enclose("basis")

    signals = (trial.inputs[: job.horizon] for trial in job.training)
    training = [Exercise(*pair) for pair in zip(signals, indices, strict=True)]
    shape = (job.horizon, job.info.input_size)
    shares = [np.ones(shape), job.rng("exercises").uniform(-1, 1, shape)]
    return training, [Exercise(job.base_input + job.input_swing * share) for share in shares]


def _sweep(explorer: Explorer, training: list[Exercise]) -> Swept:
    whole = run_whole(explorer.job)
    sampled = [each for index, each in enumerate(training) if index not in whole]
    _growth(explorer)  # without a finite one, the sketch may be far off
    try:
        return sweep(Sketch.of(explorer), training, [] if explorer.job.any_input else sampled)
    except Diverged:
        raise _unbounded(explorer) from None


def _refine(
    explorer: Explorer, surplus: Envelope, training: list[Exercise], strangers: list[Exercise]
) -> tuple[Draft, Appraisal]:
    job = explorer.job
    explorer.grow_to(job.spec.rank or 1)
    growth = _growth(explorer)
    for _ in range(ROUNDS):
        draft = Draft(explorer, growth, surplus, training)
        chosen, met = choose(draft)
        exercises = training[:4] + strangers
        appraisal = appraise(draft, chosen, met, exercises, _outputs(explorer.krylov))
        if appraisal.leak_excess > 1 and not explorer.starved and explorer.allowed_leak > 1e-21:
            explorer.tighten(min(2 * appraisal.leak_excess, 1e4))
        elif _probes_would_help(explorer, appraisal, met):
            explorer.add_probes()
            growth = _growth(explorer)
        else:
            break
    if job.spec.growth:
        declared_growth(explorer.krylov, job.spec.growth)
    return draft, appraisal


def _growth(explorer: Explorer, more_probes: bool = True) -> GrowthBound:
    if declared := explorer.job.spec.growth:
        return declared_growth(explorer.krylov, declared)
    # Noise feeds back into the bound through the probes' factor, which more probes lower.
    while not _usable(growth := probed_growth(explorer.krylov), explorer):
        if not (more_probes and _can_probe(explorer)):
            if growth is None:
                raise _unbounded(explorer)
            break
        explorer.add_probes()
    assert growth is not None
    return growth


def _usable(growth: GrowthBound | None, explorer: Explorer) -> bool:
    return growth is not None and explorer.krylov.noise.relative * growth.weights.sum() < 0.01


def _can_probe(explorer: Explorer) -> bool:
    """Doubling the probes costs at most about as much as all vectors so far."""
    krylov = explorer.krylov
    cost = min(krylov.queried, krylov.job.size - krylov.queried)
    return explorer.probes < STAGES[-1] and cost <= krylov.oracle.steps_left - explorer.reserve


def _probes_would_help(explorer: Explorer, appraisal: Appraisal, met: bool) -> bool:
    job, probes = explorer.job, explorer.probes
    if job.spec.growth or not _can_probe(explorer):
        return False
    now, then = (probe_factor(count, job.horizon) * count**0.5 for count in (probes, 2 * probes))
    free = explorer.krylov.queried == job.size or (job.spec.tolerance is not None and not met)
    return bool(appraisal.noise_share * (1 - then / now) > (1e-4 if free else WORTHWHILE))


def _outputs(krylov: Krylov) -> Matrix:
    job = krylov.job
    if job.outputs is None:
        return np.empty((0, len(krylov.basis)))
    rows = job.whitening.functionals(job.outputs)
    return krylov.basis.coordinates(rows / np.maximum(lengths(rows), 1e-300)[:, None])


def _unbounded(explorer: Explorer) -> OutOfReach:
    job = explorer.job
    if explorer.starved or (explorer.probes < STAGES[-1] and job.spec.max_steps):
        typical = 25 + sum(stage.steps for stage in stages(job))
        return OutOfReach(
            f"max_steps = {job.spec.max_steps} is too few for any finite bound, so no tolerance "
            f"is reachable. About {typical:,} steps are typical for such a job."
        )
    return OutOfReach(
        f"Over {job.horizon} steps the solver amplifies its own noise too much for a finite "
        "bound. Check that it is stable, print more digits, or shorten the horizon."
    )


def _unreachable(explorer: Explorer, draft: Draft, best: Reduction) -> OutOfReach:
    spec = explorer.job.spec
    cause, reachable = "the solver's noise", 1.1 * best.bound / (draft.distance or 1)
    if spec.max_steps and (explorer.starved or explorer.probes < STAGES[-1]):
        cause = f"max_steps = {spec.max_steps}"
    elif spec.basis is not None and best.error > draft.tail:
        cause = "the given basis"
    return OutOfReach(
        f"The tolerance {spec.tolerance:g} is unreachable because of {cause}. A tolerance of "
        f"{reachable:.2g} is reachable, at rank {best.operators.rank}."
    )
