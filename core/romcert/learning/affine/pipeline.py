"""The stages of learning an affine solver."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from romcert import limits
from romcert.arrays import Matrix
from romcert.errors import Diverged, OutOfReach
from romcert.learning.affine.assembly import assemble, assumptions
from romcert.learning.affine.budget import BoundBudget, bound_budget, choose
from romcert.learning.affine.compression import by_training, compress, ordered
from romcert.learning.affine.defects import CONFIRMED
from romcert.learning.affine.design import sweep_steps
from romcert.learning.affine.draft import Draft, DraftRun, Reduction
from romcert.learning.affine.exploration import Explorer
from romcert.learning.affine.growth import (
    STAGES,
    declared_growth,
    probe_factor,
    probed_growth,
    probed_total,
)
from romcert.learning.affine.krylov import Krylov
from romcert.learning.affine.problem import LinearProblem
from romcert.learning.affine.reach import FINEST, Sketch
from romcert.learning.affine.sweep import Swept, sweep
from romcert.learning.affine.whole_runs import check_runs, most_run_steps, run_steps, run_whole
from romcert.learning.aims import Outcome
from romcert.learning.bases import orthonormal_rows
from romcert.learning.diagnosis import Diagnosis
from romcert.learning.noise import Noise
from romcert.learning.oracle import Oracle
from romcert.learning.planning import Stage
from romcert.learning.ranks import DEFAULT_TOLERANCE
from romcert.linalg import lengths
from romcert.model.certificates.growth import GrowthBound

ROUNDS = 24
"""Of refinement. Each gains a factor of two or more, so only a stalled job uses them all."""
NOISY = 0.08
"""The share of the bound from which noise is worth `DIRECT_COLUMNS` more queries."""
DIRECT_COLUMNS = 8
"""Leading columns of W to query directly. They carry nearly all of a run."""
WORTHWHILE = 0.02
"""The share of the bound that doubling the probes must save, since it may double the queries."""
LAST_QUERIES = 2
"""A test of superposition, and the first query once more."""


def stages(problem: LinearProblem) -> tuple[Stage, ...]:
    """The first is a guess from the reference problems. It depends on the solver's spectrum."""
    chains = problem.input_size + STAGES[0] + len(_distinct_starts(problem)[0])
    # Diffusion needs about the square root of the horizon in vectors for each chain.
    exploring = min(problem.size, round(chains * (12 + problem.horizon**0.5 / 3)))
    found = (
        Stage("exploring the response", exploring + LAST_QUERIES, "an estimate"),
        Stage("testing the range", sweep_steps(problem), "independent steps"),
        Stage(
            "running the solver",
            run_steps(problem),
            "whole runs",
            -(-run_steps(problem) // (problem.horizon + CONFIRMED)),
        ),
    )
    return tuple(each for each in found if each.steps)


def most_steps(problem: LinearProblem) -> int:
    """With a Krylov vector for every entry, and every fallback of the tests."""
    vectors = min(problem.size, limits.KRYLOV_VECTORS)
    # Each doubling of the vectors brings a test of superposition, which may measure noise anew.
    exploring = vectors + 16 * vectors.bit_length() + DIRECT_COLUMNS + LAST_QUERIES
    # Up to four scopes are swept, and a call that the solver rejects is repeated row by row.
    return exploring + 8 * sweep_steps(problem) + most_run_steps(problem)


def learn(
    problem: LinearProblem, oracle: Oracle, diagnosis: Diagnosis, on_tested: Callable[[Swept], None]
) -> Outcome:
    _require_budget(problem, oracle)
    oracle.begin("exploring the response")
    krylov = Krylov(problem, oracle, diagnosis)
    explorer = Explorer(krylov, sweep_steps(problem) + run_steps(problem) + LAST_QUERIES)
    training, unseen = _seed(krylov)
    explorer.add_probes()

    oracle.begin("testing the range")
    on_tested(swept := _sweep(explorer, training))
    explorer.reserve -= sweep_steps(problem)

    oracle.begin("tightening the bound")
    draft, budget = _refine(explorer, swept, training, unseen)
    if _outgrown(explorer, draft, swept):
        oracle.begin("testing the range")
        on_tested(swept := _swept_again(explorer, training, swept))
        oracle.begin("tightening the bound")
        draft, budget = _refine(explorer, swept, training, unseen)
    before = krylov.noise
    explorer.test_superposition()
    growth = draft.growth if krylov.noise == before else _growth(explorer, more_probes=False)
    measured = np.empty(0)
    if budget.noise_share > NOISY and oracle.steps_left - explorer.reserve > DIRECT_COLUMNS:
        measured = krylov.column_errors(draft.basis[:, :DIRECT_COLUMNS])

    oracle.begin("running the solver")
    draft = replace(draft)  # without the runs that it has cached, which would crowd out these
    runs = list(check_runs(krylov, draft, swept))
    on_tested(replace(swept, departs=any(run.departs for run in runs)))
    diagnosis.recheck(oracle)
    surplus = max([swept.surplus.absolute, *(run.surplus for run in runs)])
    evidence = krylov.evidence(Noise(surplus, swept.surplus.relative))
    if not problem.promises.growth:
        growth = replace(growth, probed_total=probed_total(evidence))
    draft = replace(draft, evidence=evidence, growth=growth, measured=measured)
    for run in runs:
        run.require_bounded(draft)

    chosen, assumed = choose(draft)[0], assumptions(draft, oracle, diagnosis.report, len(runs))
    model = assemble(krylov, draft, chosen, swept, assumed)
    # The tail is all slack, and a bound below the default tolerance is tight enough anyway.
    loose = draft.tail > max(chosen.error / 2, DEFAULT_TOLERANCE * draft.distance)
    return Outcome(model, draft.aim, chosen.reached, _cause(explorer, draft, chosen), loose)


def _require_budget(problem: LinearProblem, oracle: Oracle) -> None:
    tests = sweep_steps(problem) + run_steps(problem)
    if not problem.declared_linear and tests > oracle.steps_left:
        raise OutOfReach(
            f"max_steps = {problem.max_steps} is too few: testing that the solver is linear takes "
            f"{tests:,} steps. Raise it or, if the solver is linear by construction, skip the "
            "tests with affine=True."
        )


def _distinct_starts(problem: LinearProblem) -> tuple[Matrix, list[int]]:
    """The initial states other than the reference, and the index of each training run's."""
    distinct = {problem.reference.tobytes(): -1}
    states = [run.initial_state for run in problem.training]
    indices = [distinct.setdefault(state.tobytes(), len(distinct) - 1) for state in states]
    rows = [states[indices.index(index)] for index in range(len(distinct) - 1)]
    return np.reshape(rows, (-1, problem.size)), indices


def _seed(krylov: Krylov) -> tuple[list[DraftRun], list[DraftRun]]:
    """Query what W must hold. Return the training runs, and a step and noise unlike them."""
    problem = krylov.problem
    starts, indices = _distinct_starts(problem)
    krylov.seed("starts", problem.whitened(starts))
    given = np.empty((0, problem.size)) if problem.sizing.basis is None else problem.sizing.basis.T
    krylov.seed("basis", orthonormal_rows(problem.whitening.whiten(given)))
    krylov.enclose("starts")
    krylov.enclose("basis")

    signals = (run.inputs[: problem.horizon] for run in problem.training)
    training = [DraftRun(*pair) for pair in zip(signals, indices, strict=True)]
    shape = (problem.horizon, problem.input_size)
    shares = [np.ones(shape), problem.rng("exercises").uniform(-1, 1, shape)]
    unseen = [DraftRun(problem.base_input + problem.input_swing * share) for share in shares]
    return training, unseen


def _sweep(explorer: Explorer, training: list[DraftRun]) -> Swept:
    whole = run_whole(explorer.problem)
    sampled = [each for index, each in enumerate(training) if index not in whole]
    _growth(explorer)  # without a finite one, the sketch may be far off
    try:
        return sweep(Sketch.of(explorer), training, [] if explorer.problem.any_input else sampled)
    except Diverged:
        raise _unbounded(explorer) from None


def _outgrown(explorer: Explorer, draft: Draft, swept: Swept) -> bool:
    """Whether later queries show that a faint part goes beyond the states that were tested."""
    if explorer.problem.declared_linear or not swept.complete:  # no run relies on the sketch
        return False
    starts = {each.start for each in draft.training}
    reach = Sketch.of(explorer, draft.basis).reach(swept.input_range, starts)
    beyond = explorer.problem.norm(np.abs(reach - reach.clip(*swept.state_range)).max(axis=0))
    return bool(beyond > FINEST * swept.motion)


def _swept_again(explorer: Explorer, training: list[DraftRun], first: Swept) -> Swept:
    """Without the steps for that, each prediction must test its own states."""
    if explorer.krylov.oracle.steps_left - explorer.reserve < sweep_steps(explorer.problem):
        return replace(first, complete=False)
    swept = _sweep(explorer, training)
    return replace(swept, surplus=Noise(max(first.surplus.absolute, swept.surplus.absolute), 0))


def _refine(
    explorer: Explorer, swept: Swept, training: list[DraftRun], unseen: list[DraftRun]
) -> tuple[Draft, BoundBudget]:
    problem = explorer.problem
    explorer.grow_to(problem.sizing.rank or 1)
    growth = _growth(explorer)
    kept = None
    for _ in range(ROUNDS):
        draft, kept = kept or _draft(explorer, growth, swept, training), None
        chosen, met = choose(draft)
        # The budget only steers, so a few runs are enough.
        budget = bound_budget(draft, chosen, met, training[:4] + unseen, _outputs(explorer.krylov))
        # Twice the excess, to pass in one round. At most 1e4, since a rough draft overstates it.
        if budget.leak_excess > 1 and not explorer.starved and explorer.allowed_leak > 1e-21:
            explorer.tighten(min(2 * budget.leak_excess, 1e4))
        elif _probes_would_help(explorer, budget, met):
            explorer.add_probes()
            growth = _growth(explorer)
            if draft.evidence.queried == problem.size:  # they took no query, so W stays
                kept = replace(draft, growth=growth)
        else:
            break
    if problem.promises.growth:
        declared_growth(explorer.krylov.evidence(), problem.promises.growth)
    return draft, budget


def _draft(
    explorer: Explorer, growth: GrowthBound, swept: Swept, training: list[DraftRun]
) -> Draft:
    problem, krylov = explorer.problem, explorer.krylov
    evidence = krylov.evidence(swept.surplus)
    outputs = problem.whitening.functionals(problem.output_rows)
    basis, weights = compress(explorer, problem.sizing.rank or 1, explorer.allowed_leak)
    factor = by_training(evidence, basis, training)
    given = problem.sizing.basis is not None  # the user's own basis keeps its order
    sizes = np.linalg.norm(factor, axis=0)
    basis, sizes = (basis, sizes) if given else ordered(basis, factor, weights)
    observed = krylov.basis.coordinates(outputs)[:, : len(basis)], lengths(outputs)
    draft = Draft(problem, training, evidence, growth, basis, sizes, swept.input_range, *observed)
    return draft if given or problem.sizing.output_tolerance is None else draft.serving_outputs()


def _growth(explorer: Explorer, more_probes: bool = True) -> GrowthBound:
    if declared := explorer.problem.promises.growth:
        return declared_growth(explorer.krylov.evidence(), declared)
    # Noise feeds back into the bound through the probes' factor, which more probes lower.
    growth = probed_growth(explorer.krylov.evidence())
    while not _usable(growth, explorer) and more_probes and _can_probe(explorer):
        explorer.add_probes()
        growth = probed_growth(explorer.krylov.evidence())
    if growth is None or explorer.krylov.noise.relative * growth.weights.sum() >= 1:
        raise _unbounded(explorer)
    return growth


def _usable(growth: GrowthBound | None, explorer: Explorer) -> bool:
    # Noise then feeds back into the tail by under 1% a step.
    return growth is not None and explorer.krylov.noise.relative * growth.weights.sum() < 0.01


def _can_probe(explorer: Explorer) -> bool:
    """Doubling the probes costs at most about as much as all vectors so far."""
    krylov = explorer.krylov
    cost = min(krylov.queried, krylov.problem.size - krylov.queried)
    return explorer.probes < STAGES[-1] and cost <= krylov.oracle.steps_left - explorer.reserve


def _probes_would_help(explorer: Explorer, budget: BoundBudget, met: bool) -> bool:
    problem, probes = explorer.problem, explorer.probes
    if problem.promises.growth or not _can_probe(explorer):
        return False
    now, then = (probe_factor(n, problem.horizon) * n**0.5 for n in (probes, 2 * probes))
    free = explorer.krylov.queried == problem.size
    needed = problem.sizing.tolerance is not None and not met
    # Probes that cost nothing, or that a tolerance needs, are worth any visible gain.
    return bool(budget.noise_share * (1 - then / now) > (1e-4 if free or needed else WORTHWHILE))


def _outputs(krylov: Krylov) -> Matrix:
    rows = krylov.problem.whitening.functionals(krylov.problem.output_rows)
    return krylov.basis.coordinates(rows / np.maximum(lengths(rows), 1e-300)[:, None])


def _unbounded(explorer: Explorer) -> OutOfReach:
    problem = explorer.problem
    if explorer.starved or (explorer.probes < STAGES[-1] and problem.max_steps):
        # The checks take about 25 steps.
        typical = 25 + sum(stage.steps for stage in stages(problem))
        return OutOfReach(
            f"max_steps = {problem.max_steps} is too few for any finite bound, so no tolerance "
            f"is reachable. About {typical:,} steps are typical for such a job."
        )
    return OutOfReach(
        f"Over {problem.horizon} steps the solver amplifies its own noise too much for a finite "
        "bound. Check that it is stable, print more digits, shorten the horizon, "
        "or give a `norm` that balances the units of its state."
    )


def _cause(explorer: Explorer, draft: Draft, best: Reduction) -> str:
    """Of a bound that is no lower."""
    problem = explorer.problem
    if problem.max_steps and (explorer.starved or explorer.probes < STAGES[-1]):
        return f"max_steps = {problem.max_steps}"
    if problem.sizing.basis is not None and best.error > draft.tail:
        return "the given basis"
    return "the solver's noise"
