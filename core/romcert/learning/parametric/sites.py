"""A site is one value of the parameters, with a model of all that the solver does there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from romcert.arrays import Floats, Indices, Matrix, Vector
from romcert.learning.aims import Aim, Reached
from romcert.learning.noise import SAFETY
from romcert.learning.oracle import Oracle
from romcert.learning.parametric.mixes import Mixes
from romcert.learning.planning import Stage
from romcert.learning.problem import Problem
from romcert.learning.responses.assembly import largest_norm
from romcert.learning.responses.experiments import Test, noise_of, with_outputs
from romcert.learning.responses.measured import Responses, Run
from romcert.learning.scenarios import Experiment
from romcert.linalg import lengths, triangle
from romcert.model.dynamics import Operators


@dataclass(frozen=True, eq=False)
class Site:
    values: dict[str, float]
    courses: Floats
    """(1 + p, K + 1, m): the run under the base input, and what a step of each input adds.
    Each start-up step has p responses of its own, which come first."""
    shapes: Matrix
    """(m, N): the change of the state for each of those coordinates."""
    rounding: Vector
    """Of each entry and output, as in `Responses`."""
    doubt: Matrix
    """How far the solver may be from this model, as the `tails` of the certificate."""
    run: Run | None = None
    """A whole run there that stirs all inputs, if one was made for the fit."""

    def responses(self, problem: Problem, entries: Indices | slice = slice(None)) -> Responses:
        return self.mixes(problem).of(entries)

    def mixes(self, problem: Problem) -> Mixes:
        blocks = np.split(self.courses[1:], 1 + startup_steps(problem, self.courses))
        steps = tuple(each[:, : problem.horizon + 1 - step] for step, each in enumerate(blocks))
        exact = np.zeros(len(self.shapes))
        few = Responses(problem.base_input, problem.input_swing, self.courses[0], steps, exact)
        shapes, start = (with_outputs(problem, each) for each in (self.shapes, problem.reference))
        return Mixes(few, shapes, start, self.rounding)


class Source(ABC):
    """A way to measure sites. `noise` is what its tests have found, for each entry and output."""

    method: str
    evidence: str
    """Why a site's model stands for the solver, and how its linearity is tested."""
    thrifty = False
    """Its runs are so slow, or the steps so few, that a site should take only one run."""

    def __init__(self, problem: Problem, oracle: Oracle) -> None:
        self.problem, self.oracle = problem, oracle
        self.noise = np.zeros(problem.size + len(problem.output_rows))
        self.visited = np.array([self.noise + np.inf, self.noise - np.inf])
        """The lowest and highest value in any whole run."""
        self.tests = 0

    @property
    def charge(self) -> Vector:
        """The noise in the state and each output. What adds up in entries may do so in outputs."""
        problem, own = self.problem, self.noise[: self.problem.size]
        implied = np.append(own, np.abs(problem.output_rows) @ own)
        return watched(problem, np.maximum(self.noise, implied))

    @abstractmethod
    def stage(self, name: str, sites: int, *, checked: bool) -> Stage:
        """What so many sites may cost."""

    @abstractmethod
    def measure(self, values: dict[str, float], aim: Aim | None, *, checked: bool) -> Site:
        """A `checked` site vouches for the bound, so its linearity is tested. Others train."""

    def train(self, places: list[dict[str, float]], aim: Aim) -> list[Site]:
        return [self.measure(values, aim, checked=False) for values in places]

    def pinned(self, places: list[dict[str, float]]) -> list[dict[str, float]]:
        """A job that resumes on another machine asks for the very same values."""
        rows = self.oracle.pin_bits(np.array([[*each.values()] for each in places])).tolist()
        return [dict(zip(*each, strict=True)) for each in zip(places, rows, strict=True)]

    def runs(self, asked: list[tuple[dict[str, float], Matrix]]) -> list[Run]:
        """For these values and signals. They are tests, and replicas share them."""
        start = self.problem.training[0].initial_state
        runs = [Experiment(self.oracle.pin_bits(signal), start, values) for values, signal in asked]
        answers = zip(runs, self.oracle.whole_runs(runs, test=True), strict=True)
        found = [Run(run.inputs, with_outputs(self.problem, states)) for run, states in answers]
        for run in found:
            self.visit(run.values)
        self.tests += len(found)
        return found

    def visit(self, values: Matrix) -> None:
        low, high = self.visited
        self.visited = np.array([np.minimum(low, values.min(0)), np.maximum(high, values.max(0))])

    def test(self, site: Site, name: str, signal: Matrix, dwell: float | None = None) -> None:
        self.compare(site, name, *self.runs([(site.values, signal)]), dwell=dwell)

    def compare(self, site: Site, name: str, run: Run, *, dwell: float | None = None) -> None:
        """Charge what the site's model misses of a whole run.

        A lone run cannot tell noise from a feature that it merely passed. So what it shows is
        charged as if a run stayed on it, unless its `dwell` is known.
        """
        test = Test(f"{name} at {where(site.values)}", run, dwell or longest_dwell(self.problem))
        found = noise_of(site.mixes(self.problem), [test], self.problem.size)
        self.noise = np.maximum(self.noise, found)


def startup_steps(problem: Problem, courses: Floats) -> int:
    return (len(courses) - 1) // problem.input_size - 1 if problem.input_size else 0


def longest_dwell(problem: Problem) -> float:
    return max(SAFETY, problem.horizon)


def where(values: dict[str, float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in values.items())


def stepped_inputs(problem: Problem) -> Matrix:
    """The base input, and then the same with each input at the far end of its range."""
    far = np.where(problem.input_swing > 0, problem.box[1], problem.box[0])
    return np.where(np.eye(1 + len(far), len(far), -1), far, problem.base_input)


def step_courses(operators: Operators, horizon: int) -> Floats:
    """Of a model that starts at zero, and takes each input in its swing."""
    heights = np.column_stack([operators.constant, operators.input])
    stepped = Operators.affine(operators.linear, heights, 0 * operators.constant)
    steps = np.repeat(np.eye(heights.shape[1])[:, None], horizon, axis=1)
    return stepped.simulate(np.zeros(operators.rank), steps)


@dataclass(frozen=True, eq=False)
class Gauge:
    """The size of the state and of each output, from coordinates."""

    separation: Matrix
    output_matrix: Matrix
    inputs: int

    @classmethod
    def of(cls, problem: Problem, shapes: Matrix) -> "Gauge":
        separation = triangle(problem.whitening.whiten(shapes).T)
        return cls(separation, problem.output_rows @ shapes.T, problem.input_size)

    def worst(self, courses: Floats) -> Matrix:
        """The `tails` that cover these responses under every input.

        An input that stays within its swing adds at most the summed sizes of the impulse response.
        After start-up steps, each response is fed a difference of two such inputs.
        """
        impulses = np.diff(courses[1:], axis=1)
        constant = self._sizes(courses[0]).max(axis=0)
        gain = sum((self._sizes(each).sum(axis=0) for each in impulses), 0 * constant)
        return np.array([constant, 0 * gain, (1 + (len(impulses) > self.inputs)) * gain])

    def _sizes(self, rows: Matrix) -> Matrix:
        of_outputs = np.abs(rows @ self.output_matrix.T)
        return np.column_stack([lengths(rows @ self.separation.T), of_outputs])


def worst_loads(problem: Problem) -> Vector:
    """The most that multiplies each of the tails. An input changes by two swings at most."""
    return np.array([1, (1 + 4 * problem.input_size * problem.horizon) ** 0.5, 1])


def at_worst(problem: Problem, tails: Matrix) -> Reached:
    return reached(worst_loads(problem) @ tails)


def reached(bounds: Vector) -> Reached:
    """From those of the state and each output, under any input."""
    return Reached(float(bounds[0]), bounds[1:], bounds[1:])


def largest_errors(problem: Problem, errors: Matrix) -> Vector:
    """From rows of entries and outputs, those of the state's norm and of each output."""
    states, outputs = np.split(errors, [problem.size], axis=1)
    return np.append(problem.norm(states).max(), np.abs(outputs).max(axis=0))


def motion_of(problem: Problem, sites: list[Site]) -> Reached:
    """An output that only shows the rounding, added up over a run, does not move."""
    tails = np.max([Gauge.of(problem, each.shapes).worst(each.courses) for each in sites], axis=0)
    rounding = np.max([each.rounding[problem.size :] for each in sites], axis=0)
    tails[:, 1:] *= tails[:, 1:].sum(axis=0) > SAFETY * worst_loads(problem)[1] * rounding
    return at_worst(problem, tails)


def watched(problem: Problem, sizes: Vector) -> Vector:
    """From sizes of each entry and output, those of the state's norm and of each output."""
    return np.append(largest_norm(problem.norm, sizes[: problem.size]), sizes[problem.size :])
