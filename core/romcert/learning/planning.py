"""What a job will cost, before it is spent."""

from dataclasses import asdict, dataclass

from romcert.files.documents import Tree
from romcert.learning.findings import Report
from romcert.model.summary import cost_text


@dataclass(frozen=True)
class Stage:
    """One part of a planned job."""

    name: str
    """What it does."""
    steps: int
    """The solver steps that it is expected to take."""
    detail: str = ""
    """A remark on that number."""
    runs: int = 0
    """The number of whole runs that its steps make up, if they do."""


@dataclass(frozen=True)
class Plan:
    """What a job will do and cost. Print it for a table."""

    method: str
    """How the model will be learned, in words."""
    certificate: str
    """The `Certificate.kind` that the model is expected to get."""
    stages: tuple[Stage, ...]
    """The parts of the job, in order, each a `Stage`."""
    report: Report | None = None
    """The `Report` of the solver's checks, if they were made."""
    horizon: int = 1
    """The steps in one simulation."""
    seconds: float | None = None
    """The expected solver time on one replica. None if calls wait in a cluster's queue."""
    most: int = 0
    """The steps that the job never exceeds, whichever routes it takes. `max_steps` replaces it."""

    @property
    def steps(self) -> int:
        """The expected number of solver steps, with those of the checks."""
        return sum(stage.steps for stage in self.stages)

    @property
    def simulations(self) -> float:
        """The same cost, counted in runs over the whole horizon."""
        return self.steps / self.horizon

    def to_tree(self) -> Tree:
        return {
            "method": self.method,
            "certificate": self.certificate,
            "steps": self.steps,
            "most": self.most,
            "simulations": self.simulations,
            "horizon": self.horizon,
            "seconds": self.seconds,
            "stages": [asdict(stage) for stage in self.stages],
            "checks": None if self.report is None else self.report.to_tree(),
        }

    def __repr__(self) -> str:
        stages = [
            *self.stages,
            Stage("in all", self.steps, cost_text(self.simulations, self.seconds)),
            Stage("at most", self.most, "on any route; `max_steps` changes it"),
        ]
        lines = [f"{each.steps:>12,}  {each.name:26}{each.detail}".rstrip() for each in stages]
        head = f"Method: {self.method}. Certificate: {self.certificate}. Solver steps:"
        return "\n".join([head, *lines])
