"""The stages of learning an affine solver."""

from collections.abc import Iterable

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import Diverged, InvalidInput, OutOfReach
from romcert.learning.affine.appraisal import Appraisal, appraise, choose
from romcert.learning.affine.assembly import assemble
from romcert.learning.affine.compression import compress, project
from romcert.learning.affine.draft import Draft, Exercise, Reduction
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.growth import STAGES, declared_growth, probe_factor, probed_growth
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.reach import Reach, Surveyor
from romcert.learning.affine.validation import TestedRange, Validator, opposed
from romcert.learning.bases import orthonormal_rows
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.job import Job
from romcert.learning.oracle import Oracle
from romcert.linalg import lengths
from romcert.model import Model
from romcert.model.certificates.growth import GrowthBound

ROUNDS = 24
NOISY = 0.08
DIRECT_COLUMNS = 8
"""Leading columns of W to query directly, if more than `NOISY` of the bound is noise."""
WORTHWHILE = 0.02
"""The share of the bound that doubling the probes must save."""


def estimate_steps(job: Job) -> int:
    """A guess from the reference problems. The true number depends on the solver's spectrum."""
    chains = job.info.input_size + STAGES[0] + len(_distinct_starts(job)[0])
    return 20 + min(job.size, round(chains * (12 + job.horizon**0.5 / 3)))


def learn(oracle: Oracle, diagnosis: Diagnosis) -> Model:
    job = oracle.job
    oracle.begin("exploring the response")
    krylov = Krylov(oracle, diagnosis)
    validator = Validator(krylov)
    explorer = Explorer(krylov, validator)
    training, strangers = _seed(krylov)
    explorer.add_probes()

    oracle.begin("testing the range")
    tested = _test_range(validator, _reach(explorer, training, strangers), job)
    explorer.reserve = 2

    oracle.begin("tightening the bound")
    noise = krylov.noise
    draft, appraisal = _refine(explorer, training, strangers)
    validator.test_superposition()
    if krylov.noise != noise:
        draft = Draft(explorer, _growth(explorer), training)
    if appraisal.noise_share > NOISY and oracle.steps_left > DIRECT_COLUMNS:
        draft.certify(draft.rich.growth, validator.column_errors(draft.basis[:, :DIRECT_COLUMNS]))
    diagnosis.recheck(oracle)
    chosen, met = choose(draft)
    if job.spec.tolerance and not met:
        raise _unreachable(explorer, draft, chosen)
    return assemble(draft, chosen, tested, diagnosis, validator.queries)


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


def _reach(explorer: Explorer, training: list[Exercise], strangers: list[Exercise]) -> Reach:
    krylov, job = explorer.krylov, explorer.job
    basis = compress(explorer, 1)[0]
    operators = project(krylov, basis)[0]

    def held(shares: Vector | float, start: int = -1) -> Exercise:
        return Exercise(np.tile(job.base_input + shares * job.input_swing, (job.horizon, 1)), start)

    def runs(exercises: Iterable[Exercise]) -> list[Matrix]:
        return [each.states(krylov, basis, operators) for each in exercises]

    try:
        (drift,) = runs([held(0)])
        return Surveyor(krylov, basis, operators).reach(
            runs(training),
            runs([*strangers, *map(held, opposed(job.info.input_size))]),
            runs(held(0, start) for start in {each.start for each in training}),
            [run - drift for run in runs(map(held, np.eye(job.info.input_size)))],
        )
    except Diverged:
        raise _unbounded(explorer) from None


def _test_range(validator: Validator, reach: Reach, job: Job) -> TestedRange:
    tested = validator.find_range(reach)
    if job.spec.affine and not tested.whole:
        raise InvalidInput(
            "The solver is declared `affine`, but it bends or fails well beyond the range "
            "of the training. Leave `affine` out, and the bound covers the range that passed."
        )
    shares = np.array([1, 1e-2, 1e-4, 1e-6])  # a dead zone shows only at small ones
    validator.require(shares[:, None] * reach.peaks[0], shares)
    return tested


def _refine(
    explorer: Explorer, training: list[Exercise], strangers: list[Exercise]
) -> tuple[Draft, Appraisal]:
    job = explorer.job
    explorer.grow_to(job.spec.rank or 1)
    growth = _growth(explorer)
    for _ in range(ROUNDS):
        draft = Draft(explorer, growth, training)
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


def _growth(explorer: Explorer) -> GrowthBound:
    if declared := explorer.job.spec.growth:
        return declared_growth(explorer.krylov, declared)
    # Noise feeds back into the bound through the probes' factor, which more probes lower.
    while not _usable(growth := probed_growth(explorer.krylov), explorer):
        if not _can_probe(explorer):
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
        return OutOfReach(
            f"max_steps = {job.spec.max_steps} is too few for any finite bound, so no tolerance "
            f"is reachable. About {estimate_steps(job) + 25} steps are typical for such a job."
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
