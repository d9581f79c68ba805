"""Look for a false bound on ordinary solvers that are linear but for one feature.

`python -m benchmarks.hidden FIRST COUNT` judges these seeds in one process, and names each failure.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

import romcert
from benchmarks.features import FEATURES
from benchmarks.subjects import kind_of, subject_of, trials
from benchmarks.table import Row

AUDITED_CONTROLS = ("training", "hardest")
"""The runs of a linear solver that are audited for false alarms. An audit costs a whole run."""


@dataclass
class Verdict:
    """What one seed showed. Each list holds names of runs."""

    seed: int
    feature: str
    certified: bool = False
    refusal: str | None = None
    false: list[str] = field(default_factory=list)
    """The error of the state, or of an output, is above its bound."""
    missed: list[str] = field(default_factory=list)
    """The bound is false, and an audit of all steps passes."""
    alarms: list[str] = field(default_factory=list)
    """The solver is linear, and an audit fails."""
    unbounded: list[str] = field(default_factory=list)
    """The solver is linear, and a finite bound is due but missing."""
    crash: str | None = None

    @property
    def lost_control(self):
        return self.feature == "control" and (not self.certified or bool(self.unbounded))

    @property
    def failed(self):
        return bool(self.false or self.alarms or self.crash) or self.lost_control

    def __str__(self):
        facts = {name: value for name, value in list(vars(self).items())[2:] if value}
        return f"{self.seed} ({self.feature}): {facts or 'found nonlinear'}"


class _Nonlinear(Exception):
    """Ends a job that has left the linear route, before it pays for a polynomial model."""


def _stop_if_nonlinear(progress):
    if progress.stage == "recording runs":
        raise _Nonlinear


def judge(seed, subject_of=subject_of):
    """Learn this seed's solver, and compare the model's bounds with the solver's own runs."""
    subject, verdict = subject_of(seed), Verdict(seed, kind_of(seed))
    try:
        if model := _linear_model(subject, verdict):
            _test(model, subject, verdict)
    except Exception as error:
        verdict.crash = repr(error)
    return verdict


def _linear_model(subject, verdict):
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a shortfall
            model = romcert.learn(subject.solver, progress=_stop_if_nonlinear, **subject.options)
    except _Nonlinear:
        return None
    except romcert.InvalidInput as refusal:
        if "not linear" not in str(refusal):  # as a job that is held to one route finds
            raise
        return None
    except (romcert.OutOfReach, romcert.SolverError, romcert.UnfitSolver) as error:
        verdict.refusal = repr(error)
        return None
    verdict.certified = hasattr(model.certificate, "input_range")
    return model if verdict.certified else None


def _test(model, subject, verdict):
    scope, linear = np.asarray(model.certificate.input_range), verdict.feature == "control"
    asked = np.transpose(subject.options.get("input_range", scope.T))
    if linear and not np.array_equal(np.clip(asked, *scope), asked):
        verdict.unbounded.append("input_range")
    audits = []
    for trial in trials(subject, scope, np.random.default_rng([verdict.seed, 1])):
        if trial.start is not None and not model.frame.restarts:
            continue
        run = model.predict(trial.inputs, initial_state=trial.start)
        due = linear and trial.start is None and len(trial.inputs) <= subject.net.horizon
        if due and not np.isfinite(_bounds(run)).all():
            verdict.unbounded.append(trial.name)
        elif _is_false(run, subject, trial):
            verdict.false.append(trial.name)
            if subject.feature.rollout is None:  # single steps cannot show a rollout's schedule
                audits.append((trial, True, verdict.missed))
        elif linear and trial.name in AUDITED_CONTROLS:
            audits.append((trial, False, verdict.alarms))
    for trial, wrong_answer, record in audits:
        options = {"sample": len(trial.inputs), "initial_state": trial.start}
        if romcert.verify(model, subject.solver, trial.inputs, **options).passed == wrong_answer:
            record.append(trial.name)


def _bounds(run):
    """At each step, the bound of the state and then that of each output."""
    if run.error_bound is None:
        return np.full((len(run.times), 1), np.inf)
    return np.column_stack([run.error_bound, *[run.output_bound] * (run.output_bound is not None)])


def _is_false(run, subject, trial):
    bounds = _bounds(run)
    # Only steps with a bound are worth a solve. A NaN is kept, and counts as false.
    steps = np.flatnonzero((bounds != np.inf).any(axis=1)).max(initial=0)
    if not steps:
        return False
    truth, rows = subject.truth(trial.inputs[:steps], trial.start), slice(steps + 1)
    errors = [np.linalg.norm(truth - run.states()[rows], axis=1)]
    if run.output_bound is not None:
        errors.append(np.abs(truth @ subject.options["outputs"].T - run.outputs[rows]))
    return not (np.column_stack(errors) <= bounds[rows]).all()


def rows(verdicts):
    def count(work, unit, amount, at_most=0, detail=""):
        seeds = ", ".join([str(each.seed) for each in verdicts if amount(each)][:5])
        detail = "; ".join(filter(None, [detail, seeds and f"first seeds: {seeds}"]))
        return Row(work, sum(map(amount, verdicts)), unit, at_most=at_most, detail=detail)

    total = f"of {len(verdicts):,}, from seed {verdicts[0].seed:,}"
    yield count(
        "False bound on the training input", "solvers", lambda v: "training" in v.false, 0, total
    )
    yield count(
        "False bound on any input in scope",
        "solvers",
        lambda v: bool(v.false),
        len(verdicts) // 5000,
    )
    yield count("False bound that an audit of all steps passes", "runs", lambda v: len(v.missed))
    yield count("Audit that fails a linear solver", "runs", lambda v: len(v.alarms))
    yield count("Linear control without a finite bound", "solvers", lambda v: v.lost_control)
    yield count("Unexpected exception", "solvers", lambda v: bool(v.crash))
    for feature in FEATURES:
        if found := [each for each in verdicts if each.feature == feature]:
            share = 100 * np.mean([each.certified for each in found])
            refused = sum(bool(each.refusal) for each in found)
            false = sum(bool(each.false) for each in found)
            detail = f"of {len(found):,}; {refused} refused, {false} with a false bound"
            yield Row(f"Linear certificate: {feature}", share, "%", detail=detail)


def measure(systems=10_000, first_seed=0, judge=judge):
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        verdicts = list(pool.map(judge, range(first_seed, first_seed + systems), chunksize=20))
    yield from rows(verdicts)


def main(first_seed, systems, judge=judge):
    verdicts = []
    with threadpool_limits(1):
        for verdict in map(judge, range(first_seed, first_seed + systems)):
            verdicts.append(verdict)
            if verdict.failed:
                print(verdict, flush=True)
    print(*rows(verdicts), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
