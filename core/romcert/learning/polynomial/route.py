"""Which jobs the polynomial routes take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from romcert import limits
from romcert.errors import InvalidInput
from romcert.journal import Journal
from romcert.learning.coverage import fewest_runs
from romcert.learning.planning import Plan
from romcert.learning.polynomial import cost, pipeline, recordings, terms
from romcert.learning.polynomial.problem import PolynomialProblem
from romcert.learning.problem import Problem
from romcert.learning.ranks import fixed_rank
from romcert.learning.route import Groups, Refused, Route, Subject
from romcert.learning.scenarios import Experiment, Resolver
from romcert.model import Model
from romcert.model.parameters import variables_of
from romcert.signals import Family
from romcert.spec import JobSpec
from romcert.spec.groups import Checking, Coordinates, Form, Memory, Stored, Timing, Training
from romcert.spec.values import Run


class PolynomialRoute(Route):
    name = "route for nonlinear solvers"
    uses: ClassVar[Groups] = (Stored, Checking, Form, Memory, Coordinates, Timing)

    def __init__(self, problem: Problem, spec: JobSpec, journal: Journal | None) -> None:
        super().__init__(problem, spec, journal)
        resolver = Resolver(problem.info, spec.only(Training), journal)
        calibration = spec.calibration
        family = spec.inputs[0] if len(spec.inputs) == 1 and spec.method != "snapshots" else None
        if isinstance(family, Family) and "calibration" not in spec.model_fields_set:
            calibration = [family.model_copy(update={"count": fewest_runs(spec.coverage)})]

        def runs(given: Sequence[Run], name: str) -> list[Experiment]:
            return resolver.runs(given, name, problem.training, problem.rng(name))

        self.problem = PolynomialProblem(
            **problem.common(),
            form=spec.only(Form),
            memory=spec.only(Memory),
            coordinates=spec.only(Coordinates),
            timing=spec.only(Timing),
            snapshots=spec.snapshots,
            validation=runs(spec.validation, "validation"),
            calibration=runs(calibration, "calibration"),
            coverage=spec.coverage,
            families=[each for each in calibration if isinstance(each, Family)],
            resolver=replace(resolver, journal=None),
        )
        if "coverage" in spec.given(Checking) and not calibration:
            raise Refused("`coverage` is for a statistical bound, which needs `calibration`.")
        _validate(self.problem)
        if len(self.problem.families) < len(calibration):  # a family may draw a held end twice
            _require_fresh_calibration(self.problem)
        shortest = min((len(run.inputs) for run in self.problem.calibration), default=np.inf)
        if (spec.horizon or 0) > shortest:
            raise Refused(f"`horizon` is longer than a calibration run of {shortest} steps.")

    def plan(self, subject: Subject) -> Plan:
        subject.diagnosis.require_learnable(self.problem, bool(self.problem.snapshots))
        return cost.plan(self.problem, subject.diagnosis)

    def learn(self, subject: Subject) -> Model:
        return pipeline.learn(self.problem, subject.oracle, subject.diagnosis)


def _validate(problem: PolynomialProblem) -> None:
    for conflict in _conflicts(problem):
        raise InvalidInput(conflict)
    recordings.stored(problem)
    for run in recordings.drawn(problem, problem.validation + problem.calibration, problem.rng("")):
        variables_of(problem.parameters, run.parameters)
    if (lift := problem.lift) is not None:
        lift.verify([each.initial_state[problem.observed] for each in problem.training[:20]])
    if rank := fixed_rank(problem.sizing):
        terms.require_few(problem.stated_terms or terms.up_to(1), rank, problem.input_size)
        delays = (rank + problem.input_size) * max(problem.memory.lags, default=0)
        limits.within(limits.UNKNOWNS, delays, "The number of delay terms")
    if samples := problem.form.parameter_samples:
        # Interpolation of a higher degree loses more digits than it gains.
        limits.within(16, samples, "parameter_samples")
        nodes = terms.nodes(len(problem.varied), samples - 1)
        limits.within(limits.SIGNALS, nodes, "The number of sampled parameter values")


def _conflicts(problem: PolynomialProblem) -> Iterator[str]:
    """Between groups of options, or with the solver. Each group refuses its own."""
    form, coordinates, norm = problem.form, problem.coordinates, problem.norm
    if problem.continuous and (any(problem.memory.lags) or problem.partial or form.theta):
        yield "A continuous model has no `lag`, `observed` or `theta`."
    if problem.timing.derivative == "rhs" and not problem.info.rhs:
        yield "The solver offers no right-hand side."
    if form.parameter_samples and not problem.varied:
        yield "`parameter_samples` needs a parameter range."
    by_runs_alone = problem.memory.memory_fit == "joint"
    if by_runs_alone and (form.parameter_samples or form.method not in ("auto", "snapshots")):
        yield 'memory_fit="joint" fits the runs alone, and uses no `method` or `parameter_samples`.'
    if form.terms and not terms.count(terms.named(form.terms), 1, problem.input_size):
        yield "`terms` holds only inputs, and the solver has none."
    if norm.values is not None and coordinates.scale and not coordinates.lift:
        yield "Give `norm` or `scale`, not both."
    unsplittable = problem.sizing.basis is not None or norm.places is not None
    if coordinates.bases == "separate" and unsplittable:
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

    def key(run: Experiment) -> tuple[bytes, bytes]:
        return run.inputs.tobytes(), run.initial_state.tobytes()

    seen = set(map(key, problem.training + problem.validation))
    for index, run in enumerate(problem.calibration):
        if key(run) in seen:
            raise InvalidInput(f"Calibration run {index} repeats an earlier run. Each must be new.")
        seen.add(key(run))
