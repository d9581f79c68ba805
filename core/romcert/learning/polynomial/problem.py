"""What the polynomial routes are asked."""

from dataclasses import dataclass

from romcert.learning.problem import Problem
from romcert.learning.scenarios import Experiment, Resolver
from romcert.signals import RandomFamily
from romcert.spec.groups import Coordinates, Form, Memory, Timing
from romcert.spec.values import Trajectory


@dataclass(frozen=True, eq=False)
class PolynomialProblem(Problem):
    form: Form
    memory: Memory
    coordinates: Coordinates
    timing: Timing
    snapshots: list[Trajectory]
    validation: list[Experiment]
    calibration: list[Experiment]
    coverage: float
    families: list[RandomFamily]
    """Those of the calibration, from which `resolver` can draw more runs."""
    resolver: Resolver
