"""The results of a solver's checks."""

import textwrap
from dataclasses import asdict, dataclass

from romcert.errors import UnfitSolver
from romcert.files.documents import Tree

ESSENTIAL = ("protocol", "repeatability", "hidden state", "restart fidelity")
"""A solver that fails one of these is not a function of the state that it is given."""


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    name: str
    """The check, such as "repeatability"."""
    passed: bool | None
    """True or False, or None if the check could not be made."""
    detail: str
    """What was measured."""
    remedy: str = ""
    """What to do if it failed."""

    def __str__(self) -> str:
        failure = "FAIL" if self.name in ESSENTIAL else "note"
        mark = {True: "ok", False: failure, None: "-"}[self.passed]
        text, head = f"{self.detail} {self.remedy}".strip(), f"{mark:6}{self.name:18}"
        return textwrap.fill(text, 96, initial_indent=head, subsequent_indent=len(head) * " ")


@dataclass(frozen=True)
class Report:
    """The results of a solver's checks. Print it, or take one by its name: `report["noise"]`."""

    findings: tuple[Finding, ...]
    """A `Finding` for each check."""
    steps: int = 0
    """The solver steps that the checks took."""

    def __getitem__(self, name: str) -> Finding:
        return {each.name: each for each in self.findings}[name]

    @property
    def faults(self) -> list[Finding]:
        """The failed checks that rule out learning from single steps."""
        return [each for each in self.findings if each.name in ESSENTIAL and each.passed is False]

    @property
    def fit(self) -> bool:
        """True if there are no `faults`."""
        return not self.faults

    def require_fit(self) -> None:
        """Raise `UnfitSolver` for the first of the `faults`."""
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
