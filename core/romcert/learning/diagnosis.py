"""The checks that every job runs before it learns. docs/solvers.md explains each."""

import time
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import InvalidInput
from romcert.learning.findings import Finding, Report
from romcert.learning.noise import ROUGHEST, SAFETY, Noise
from romcert.learning.oracle import Oracle
from romcert.learning.probing import BEND, HIGHEST_DEGREE, Line, Response, polynomial_degree
from romcert.learning.problem import Problem
from romcert.learning.scenarios import Experiment
from romcert.learning.working_range import AmplitudeSearch, LineTest

REPEAT_TOLERANCE = 1e-6
"""Repeats that differ by less than this share of a step's size still allow a model.
That is what another order of summation leaves after an iterative solve."""
CHAIN = 4
"""Steps in a row. A multistep code may use its history only after some start-up steps."""
MOST_CHECKS = 1000
"""Steps. Most solvers need under 50, but each amplitude that one rejects costs another line."""
CARRY_HISTORY = (
    "Put all that the code carries from step to step into the state, or use a one-step scheme "
    "with a fixed step, such as backward Euler."
)


@dataclass(frozen=True, eq=False)
class ReferenceQueries:
    """Queries and their answers, to notice later that the solver has changed or keeps a clock."""

    states: Matrix
    inputs: Matrix
    answers: Matrix
    allowed: float
    size: float

    @property
    def tolerated(self) -> float:
        """A larger mismatch rules out any model. One above `allowed` costs the linear bound."""
        return max(self.allowed, REPEAT_TOLERANCE * self.size)

    def mismatch(self, oracle: Oracle, row: int) -> float:
        rows = slice(row, row + 1)
        again = oracle.step(self.states[rows], self.inputs[rows], test=True)
        return float(oracle.problem.norm(again - self.answers[rows])[0])


@dataclass(frozen=True, eq=False)
class Diagnosis:
    report: Report
    response: Response
    amplitude: Vector
    """For each entry, how far from `centre` the solver was probed."""
    centre: Vector
    """The reference or, if the solver rejects one side of that, a state on the other side."""
    noise: Noise
    known: ReferenceQueries
    degree: int | None
    """Along one line. None if it is no polynomial of low degree."""
    not_affine: str | None
    """Why the solver cannot have the certificate for affine solvers."""

    def require_learnable(self, problem: Problem, has_data: bool = False) -> None:
        """By single steps, the solver must be fit. And without motion, nothing tells the rank."""
        self.report.require_fit()
        start, sizing = problem.training[0].initial_state, problem.sizing
        moved = (run.inputs.any() or (run.initial_state != start).any() for run in problem.training)
        drifts = self.response.changes[0].any()
        if not (sizing.rank or has_data or sizing.basis is not None or drifts or any(moved)):
            raise InvalidInput(
                "The training inputs are all zero, and the solver stays at its initial state. Give "
                "signals that move it. The `start` of a declared step is a time, not a step number."
            )

    def recheck(self, oracle: Oracle) -> None:
        """Ask the first query again, after all the others."""
        with oracle.moving_hidden_entries():
            mismatch = self.known.mismatch(oracle, 0)
        if mismatch > (self.known.tolerated if self.not_affine else self.known.allowed):
            self.report.replacing(_unrepeatable(mismatch / self.known.size)).require_fit()


def diagnose(oracle: Oracle) -> Diagnosis:
    oracle.begin("checking the solver")
    with oracle.moving_hidden_entries():
        return _diagnose(oracle)


def diagnose_runs(oracle: Oracle) -> Report:
    """Of a solver that runs only from its own start. Only a job's whole runs test its linearity."""
    oracle.begin("checking the solver")
    problem, run = oracle.problem, oracle.problem.training[-1]
    short = Experiment(run.inputs[:CHAIN], run.initial_state, problem.middle_parameters)
    first, again = (oracle.whole_runs([short], test=True)[0] for _ in range(2))
    share = float(np.abs(again - first).max() / (np.ptp(first, axis=0).max() or 1))
    same = Finding("repeatability", True, "A run, made again, gave the same states.")
    speed = Finding(
        "speed", True, f"{oracle.seconds / 2:.3g} s for a run of {len(short.inputs)} steps."
    )
    return Report(
        (same if share <= REPEAT_TOLERANCE else _unrepeatable(share), speed), oracle.steps
    )


def _diagnose(oracle: Oracle) -> Diagnosis:
    started = time.perf_counter()
    response = Response.measure(oracle)
    search = AmplitudeSearch(oracle, response)
    tested = search.find()
    envelope = Noise(SAFETY * tested.noise, 0.0)
    if tested.straight:
        tested, envelope = search.measure_noise(tested)
    known = _reference_queries(oracle, tested)
    degree = _degree(tested)
    shape = _shape(tested, degree)
    restart = _restart(oracle, tested, envelope)
    resumed, repeated = (known.mismatch(oracle, row) for row in (CHAIN - 1, 0))
    seconds = (time.perf_counter() - started) / oracle.steps

    findings = (
        _repeatability(repeated, known),
        _hidden_state(resumed / known.size, resumed <= known.tolerated),
        restart,
        shape,
        _noise(tested),
        Finding("speed", True, f"{seconds:.3g} s a step."),
    )
    obstacle = None if shape.passed else shape.detail
    if max(repeated, resumed) > known.allowed:
        obstacle = "The solver does not repeat its answers exactly."
    report = Report(findings, oracle.steps)
    return Diagnosis(
        report, response, tested.amplitude, tested.centre, envelope, known, degree, obstacle
    )


def _reference_queries(oracle: Oracle, tested: LineTest) -> ReferenceQueries:
    # Inside the tested line and off its middle, where the solver is known to answer.
    states, inputs = tested.line.queries(np.linspace(0.85, 0.3, CHAIN + 1))
    for k in range(CHAIN):
        states[k + 1] = oracle.step(states[k, None], inputs[k, None], test=True)[0]
    # A sum in another order changes the last bits, and these may tip a printed digit.
    floor, (quantum, _) = tested.line.floor(), tested.line.rounding()
    # Both answers are rounded. Scatter counts up to 1e-12, which a long sum can lose.
    allowed = max(2 * floor, min(BEND * tested.scatter, 1e-12 / quantum * floor))
    return ReferenceQueries(states[:-1], inputs[:-1], states[1:], allowed, tested.size or 1.0)


def _repeatability(mismatch: float, known: ReferenceQueries) -> Finding:
    if not mismatch <= known.tolerated:
        return _unrepeatable(mismatch / known.size)
    if mismatch <= known.allowed:
        return Finding(
            "repeatability", True, "A query, asked again after others, gave the same answer."
        )
    detail = f"A repeated query differs by {mismatch / known.size:.1e} of its size."
    remedy = "For a bound that holds for every input, run the code on one thread with fixed seeds."
    return Finding("repeatability", None, detail, remedy)


def _unrepeatable(share: float) -> Finding:
    detail = (
        f"The same query gave answers that differ by {share:.1e} of their size, so the solver is "
        "not repeatable: it has hidden state, such as a clock or a history, or is random."
    )
    return Finding("repeatability", False, detail, f"Pass time as an input. {CARRY_HISTORY}")


def _hidden_state(share: float, passed: bool) -> Finding:
    if passed:
        return Finding("hidden state", True, "A step does not depend on the step before it.")
    detail = f"A step differs by {share:.1e} of its size when it follows the step before it."
    return Finding("hidden state", False, detail, CARRY_HISTORY)


def _restart(oracle: Oracle, tested: LineTest, envelope: Noise) -> Finding:
    name, info = "restart fidelity", oracle.problem.info
    # A program may start up with another scheme. Three steps show a two-step history.
    steps = min(10 if info.wrapped else 3, info.max_batch or 10) * info.rollout
    if steps < 3 and info.wrapped:
        remedy = "Give the worker a rollout, and let it run three steps or more in one call."
        detail = "The program's restarts cannot be compared with one run."
        return Finding(name, False, detail, remedy)
    if steps < 3:
        detail = "There is no rollout of three steps. A certificate covers the repeated step."
        return Finding(name, None, detail)
    # The golden ratio makes every input differ from the one before, so that a history shows.
    states, inputs = tested.line.queries(0.9 - 0.6 * (np.arange(steps) * 0.618 % 1))
    rolled, restarted = oracle.restarts(states[0], inputs, sorted({0, 1, 2, steps - 1}))
    problem = oracle.problem
    defects = problem.norm(rolled - restarted)
    sizes = tested.size + 2 * problem.norm(rolled - problem.reference).max()
    share = f"{defects.max() / (sizes or 1):.1e} of their size" if defects.any() else "nothing"
    if defects.max() <= min(2 * float(envelope(sizes)), ROUGHEST * sizes):
        return Finding(name, True, f"Restarted steps differ from one run by {share}.")
    detail = f"The solver is not restartable: restarted steps differ from one run by {share}."
    return Finding(name, False, detail, CARRY_HISTORY)


def _degree(tested: LineTest) -> int | None:
    if tested.straight:
        return 1
    if tested.jumps:
        return None
    line, places = tested.line, Line.SPREAD
    # Close-range differences see the fourth derivative of a smooth step as well as its noise.
    level = max(min(tested.scatter, line.misfit(places, HIGHEST_DEGREE)), line.floor())
    # What a polynomial of one degree less leaves over. The line is known to bend.
    orders = [np.inf, np.inf, np.inf, *(line.misfit(places, d) for d in range(2, HIGHEST_DEGREE))]
    return polynomial_degree(orders, level, HIGHEST_DEGREE - 1)


def _shape(tested: LineTest, degree: int | None) -> Finding:
    if degree == 1:
        return Finding("degree", True, "The step is affine in state and input, up to its noise.")
    if tested.jumps:
        return not_affine("It jumps near the initial state and a zero input.")
    share = tested.line.bend() / tested.size
    form = "is no polynomial of low degree" if degree is None else f"fits degree {degree}"
    return not_affine(f"It bends by {share:.1e} of its size, and {form}.")


def not_affine(evidence: str) -> Finding:
    remedy = (
        "It can have a statistical certificate, from `calibration` signals. "
        "If its equations are linear, tighten its solver tolerances."
    )
    return Finding("degree", False, f"The step is not affine. {evidence}", remedy)


def _noise(tested: LineTest) -> Finding:
    share = tested.scatter / (tested.size or 1)
    detail = f"Answers scatter by {share:.1e} of their size, in {tested.line.rounding()[1]}."
    # Below this the bound hardly feels noise. From 1e-5 on, it makes up most of the bound.
    if share < 1e-9:
        return Finding("noise", True, detail)
    remedy = "For a tighter bound, print more digits and tighten the solver's tolerances."
    return Finding("noise", share < 1e-5, detail, remedy)
