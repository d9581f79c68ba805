"""Which jobs the polynomial routes take."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from romcert import limits
from romcert.arrays import finite
from romcert.errors import InvalidInput
from romcert.journal import Journal
from romcert.learning.planning import Plan
from romcert.learning.polynomial import cost, pipeline, recordings, terms
from romcert.learning.polynomial.calibration import fewest_runs
from romcert.learning.polynomial.markov import stated_families
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.problem import Problem
from romcert.learning.ranks import fixed_rank
from romcert.learning.route import Groups, Refused, Route, Subject
from romcert.learning.scenarios import Resolver
from romcert.model import Model
from romcert.model.parameters import variables_of
from romcert.signals import RandomFamily
from romcert.spec import JobSpec
from romcert.spec.groups import Checking, Coordinates, Form, Memory, Stored, Timing, Training
from romcert.wire.info import SolverInfo


def completed(info: SolverInfo | None, spec: JobSpec) -> tuple[SolverInfo, JobSpec]:
    """Fill in what follows from the snapshots."""
    given, filled = spec.snapshots, dict[str, object]()
    if any(each.states.ndim != 2 or not each.states.size for each in given):
        raise InvalidInput("Each snapshot array needs one row for each step: (steps + 1, N).")
    if not spec.inputs and (signals := [each.inputs for each in given if each.inputs is not None]):
        filled["inputs"] = signals
    if given and not spec.inputs and not spec.horizon:
        filled["horizon"] = max(1, *(len(each.states) - 1 for each in given))
    if info is None:
        info = _imagined_solver(spec.model_copy(update=filled))
        filled["method"] = "snapshots"
    if given and spec.initial_state is None and filled.get("method", spec.method) == "snapshots":
        start = finite(given[0].states[0], "snapshots[0]")
        filled |= {"initial_state": start} if len(start) == info.state_size else {}
    return info, spec.model_copy(update=filled)


def _imagined_solver(spec: JobSpec) -> SolverInfo:
    if not spec.snapshots:
        raise InvalidInput("Give a solver, or `snapshots` to learn from.")
    if spec.method not in ("auto", "snapshots"):
        raise InvalidInput(f"The method {spec.method!r} needs a solver.")
    if spec.continuous and spec.dt is None:
        raise InvalidInput("A continuous model from snapshots needs their `dt`.")
    first = spec.inputs[0] if spec.inputs else np.empty((0, 0))
    inputs = first.shape[1] if isinstance(first, np.ndarray) and first.ndim == 2 else 1
    size = spec.snapshots[0].states.shape[1]
    limits.within(limits.STATE_SIZE, size, "The state size")
    limits.within(limits.INPUT_SIZE, inputs, "The number of inputs")
    return SolverInfo(name="snapshots", state_size=size, input_size=inputs, dt=spec.dt or 1.0)


class PolynomialRoute(Route):
    name = "route for nonlinear solvers"
    uses: ClassVar[Groups] = (Stored, Checking, Form, Memory, Coordinates, Timing)

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        resolver, calibration = (
            Resolver(problem.info, spec.only(Training), journal),
            spec.calibration,
        )
        family = spec.inputs[0] if len(spec.inputs) == 1 and spec.method != "snapshots" else None
        if isinstance(family, RandomFamily) and "calibration" not in spec.model_fields_set:
            calibration = [family.model_copy(update={"count": fewest_runs(spec.coverage)})]
        validation_runs, calibration_runs = (
            resolver.trials(runs, name, problem.training, problem.rng(name))
            for name, runs in (("validation", spec.validation), ("calibration", calibration))
        )
        self._problem = PolynomialProblem(
            **problem.common(),
            form=spec.only(Form),
            memory=spec.only(Memory),
            coordinates=spec.only(Coordinates),
            timing=spec.only(Timing),
            snapshots=spec.snapshots,
            validation=validation_runs,
            calibration=calibration_runs,
            coverage=spec.coverage,
            families=[each for each in calibration if isinstance(each, RandomFamily)],
            resolver=replace(resolver, journal=None),
        )
        if "coverage" in spec.given(Checking) and not calibration:
            raise InvalidInput("`coverage` is for a statistical bound, which needs `calibration`.")
        _validate(self._problem)

    def plan(self, subject: Subject) -> Plan:
        subject.diagnosis.require_learnable(self._problem, bool(self._problem.snapshots))
        return cost.plan(self._problem, subject.diagnosis)

    def learn(self, subject: Subject) -> Model:
        return pipeline.learn(self._problem, subject.oracle, subject.diagnosis)


class SnapshotRoute(PolynomialRoute):
    name = "fit to stored snapshots"
    uses = (Stored, Form, Memory, Coordinates, Timing)

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        for name in spec.given(but={"memory_fit": "joint"}):
            if name in ("parameter_samples", "memory_fit", "fill", "derivative"):
                raise Refused(f"The {self.name} does not use `{name}`, which needs queries.")
        if not (stored := recordings.stored(self._problem)):
            raise InvalidInput("This `method` needs `snapshots`.")
        if any(each.inputs is None for each in stored):
            raise InvalidInput(
                "A fit to `snapshots` needs the inputs and the parameter values of each. "
                "K inputs go with K + 1 states, of which the first is the initial one."
            )

    def plan(self, subject: Subject) -> Plan:
        return Plan("operator inference from stored snapshots", "none", ())

    def learn(self, subject: Subject) -> Model:
        return pipeline.learn_from_snapshots(self._problem)


def _validate(problem: PolynomialProblem) -> None:
    for conflict in _conflicts(problem):
        raise InvalidInput(conflict)
    recordings.stored(problem)
    _require_fresh_calibration(problem)
    for trial in recordings.drawn(
        problem, problem.validation + problem.calibration, problem.rng("")
    ):
        variables_of(problem.parameters, trial.parameters)
    if (lift := problem.coordinates.lift) is not None:
        lift.verify([each.initial_state[problem.observed] for each in problem.training[:20]])
    if rank := fixed_rank(problem.sizing):
        terms.require_few(stated_families(problem) or terms.up_to(1), rank, problem.info.input_size)
        delays = (rank + problem.info.input_size) * max(problem.memory.lags, default=0)
        limits.within(limits.UNKNOWNS, delays, "The number of delay terms")
    if samples := problem.form.parameter_samples:
        limits.within(16, samples, "parameter_samples")
        nodes = terms.count([(samples - 1, 0)], len(problem.varied) + 1, 0)
        limits.within(limits.SIGNALS, nodes, "The number of sampled parameter values")


def _conflicts(problem: PolynomialProblem) -> Iterator[str]:
    """Between groups of options, or with the solver. Each group refuses its own."""
    form, coordinates, norm = problem.form, problem.coordinates, problem.norm
    if problem.timing.continuous and (any(problem.memory.lags) or problem.partial or form.theta):
        yield "A continuous model has no `lag`, `observed` or `theta`."
    if problem.timing.derivative == "rhs" and not problem.info.rhs:
        yield "The solver offers no right-hand side."
    if form.parameter_samples and not problem.varied:
        yield "`parameter_samples` needs a parameter range."
    if form.terms and not terms.count(terms.named(form.terms), 1, problem.info.input_size):
        yield "`terms` holds only inputs, and the solver has none."
    if norm.values is not None and coordinates.scale and not coordinates.lift:
        yield "Give `norm` or `scale`, not both."
    if coordinates.bases == "separate" and (
        problem.sizing.basis is not None or norm.places is not None
    ):
        yield "Separate bases need a diagonal `norm`, and no `basis`."
    if 0 < len(problem.calibration) < (needed := fewest_runs(problem.coverage)):
        yield (
            f"A coverage of {problem.coverage:g} needs {needed} calibration runs or more; "
            f"there are {len(problem.calibration)}."
        )


def _require_fresh_calibration(problem: PolynomialProblem) -> None:
    """Copies of one run, or of a training run, would claim a coverage that they do not show."""
    if problem.varied:
        return
    seen = {
        (t.inputs.tobytes(), t.initial_state.tobytes())
        for t in problem.training + problem.validation
    }
    for index, trial in enumerate(problem.calibration):
        if (key := (trial.inputs.tobytes(), trial.initial_state.tobytes())) in seen:
            raise InvalidInput(f"Calibration run {index} repeats an earlier run. Each must be new.")
        seen.add(key)
