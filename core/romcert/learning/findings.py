"""The results of a solver's checks."""

import textwrap
from dataclasses import asdict, dataclass

from romcert.errors import UnfitSolver
from romcert.files.documents import Tree

ESSENTIAL = ("protocol", "repeatability", "hidden state", "restart fidelity")
"""A solver that fails one of these is not a function of the state that it is given."""


@dataclass(frozen=True)
class Finding:
    """`passed` is None if the check could not be made."""

    name: str
    passed: bool | None
    detail: str
    remedy: str = ""

    def __str__(self) -> str:
        failure = "FAIL" if self.name in ESSENTIAL else "note"
        mark = {True: "ok", False: failure, None: "-"}[self.passed]
        text, head = f"{self.detail} {self.remedy}".strip(), f"{mark:6}{self.name:18}"
        return textwrap.fill(text, 96, initial_indent=head, subsequent_indent=len(head) * " ")


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    steps: int = 0

    def __getitem__(self, name: str) -> Finding:
        return {each.name: each for each in self.findings}[name]

    @property
    def faults(self) -> list[Finding]:
        return [each for each in self.findings if each.name in ESSENTIAL and each.passed is False]

    @property
    def fit(self) -> bool:
        return not self.faults

    def require_fit(self) -> None:
        for fault in self.faults[:1]:
            cause = f"The solver fails the {fault.name} check."
            error = UnfitSolver(f"{cause} {fault.detail} {fault.remedy}")
            error.checks = self.to_tree()
            raise error

    def replacing(self, finding: Finding) -> "Report":
        findings = (finding if each.name == finding.name else each for each in self.findings)
        return Report(tuple(findings), self.steps)

    def to_tree(self) -> Tree:
        findings = [asdict(each) for each in self.findings]
        return {"fit": self.fit, "steps": self.steps, "findings": findings}

    def __repr__(self) -> str:
        verdict = "fit for learning" if self.fit else "NOT fit for learning"
        ending = f"The solver is {verdict}. The checks took {self.steps} steps."
        return "\n".join([*map(str, self.findings), ending])
