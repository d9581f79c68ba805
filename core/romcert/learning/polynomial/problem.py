"""What the polynomial routes are asked."""

from dataclasses import dataclass

from romcert.learning.polynomial import terms
from romcert.learning.polynomial.terms import Family
from romcert.learning.problem import Problem
from romcert.learning.scenarios import Experiment, Resolver
from romcert.lifts import Lift
from romcert.signals import Family as SignalFamily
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
    families: list[SignalFamily]
    """Those of the calibration, from which `resolver` can draw more runs."""
    resolver: Resolver

    @property
    def lift(self) -> Lift | None:
        return self.coordinates.lift

    @property
    def continuous(self) -> bool:
        return self.timing.continuous

    @property
    def stated_terms(self) -> set[Family] | None:
        """From `terms` or `degree`."""
        if self.form.terms:
            return terms.named(self.form.terms)
        return None if self.form.degree is None else terms.up_to(self.form.degree)
