"""What a job will cost, before it is spent."""

from dataclasses import asdict, dataclass

from romcert.files.documents import Tree
from romcert.learning.findings import Report


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    detail: str = ""


@dataclass(frozen=True)
class Plan:
    method: str
    certificate: str
    stages: tuple[Stage, ...]
    report: Report | None = None

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    def to_tree(self) -> Tree:
        return {
            "method": self.method,
            "certificate": self.certificate,
            "steps": self.steps,
            "stages": [asdict(stage) for stage in self.stages],
            "checks": None if self.report is None else self.report.to_tree(),
        }

    def __repr__(self) -> str:
        stages = [*self.stages, Stage("in all", self.steps)]
        lines = [f"{each.steps:>12,}  {each.name:26}{each.detail}".rstrip() for each in stages]
        head = f"Method: {self.method}. Certificate: {self.certificate}. Solver steps:"
        return "\n".join([head, *lines])
