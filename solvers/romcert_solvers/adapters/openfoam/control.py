"""What a case says about its time and its numerics."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from romcert.errors import InvalidInput, SolverError
from romcert_solvers.adapters.foam.dictionary import YES, Dictionary, Entry, read_dictionary
from romcert_solvers.adapters.foam.times import time_folders
from romcert_solvers.adapters.foam.tokens import stored

WRITING = (
    "startFrom startTime; stopAt endTime; adjustTimeStep no; runTimeModifiable false;\n"
    "writeControl timeStep; purgeWrite 0; writeFormat binary; writeCompression off;\n"
    "timeFormat general; timePrecision 12;\n"
)
_SOLVE = re.compile(
    r"^.*Solving for (\S+), Initial residual = ([-+.e\d]+), Final residual = ([-+.e\d]+),.*$",
    re.MULTILINE,
)
ROUNDING = 1e-12
"""A residual at which a solve may stall, whatever its tolerance, as a share of the field's size."""
IMPLICIT = {"Gauss", "linear", "upwind", "harmonic", "orthogonal", "uncorrected"}
"""Words of schemes that have no correction by the last step's gradient."""


@dataclass(frozen=True)
class Control:
    entries: Dictionary
    schemes: Dictionary
    solution: Dictionary
    start: float
    first_folder: str

    @classmethod
    def read(cls, case: Path, start: float | None) -> "Control":
        if not (case / "system").is_dir():
            raise InvalidInput(f"{case} has no folder `system`. Name the case's folder in `case`.")
        _refuse_other_meshes(case)
        entries, schemes, solution = (
            read_dictionary(case / "system" / name)
            for name in ("controlDict", "fvSchemes", "fvSolution")
        )
        for name in entries.table("functions"):
            if entries.table("functions").table(name).word("type", "") == "timeActivatedFileUpdate":
                raise InvalidInput(
                    f"The function {name[:80]} changes the case's files during a run, which "
                    "romcert does not support."
                )
        if "localEuler" in _words(schemes, "ddtSchemes"):
            raise InvalidInput(
                "The scheme localEuler has no time, and romcert does not support it."
            )
        folders = {time: path.name for time, path in time_folders(case).items()}
        if (case / "0.orig").is_dir():
            folders.setdefault(0.0, "0.orig")
        start = _start(entries, list(folders)) if start is None else start
        if start not in folders:
            raise InvalidInput(f"The case starts at the time {start:g}, but has no folder for it.")
        if start >= entries.number("endTime"):
            raise InvalidInput(
                f"The case would start at {start:g}, where it has ended. Give the time of its "
                "initial fields in the worker file, as in `start = 0`."
            )
        return cls(entries, schemes, solution, start, folders[start])

    @property
    def steady(self) -> bool:
        return _words(self.schemes, "ddtSchemes") == {"steadyState"}

    @property
    def euler(self) -> bool:
        return _words(self.schemes, "ddtSchemes") == {"Euler"}

    def corrects(self, orthogonal: bool) -> bool:
        """A step takes the gradient of the last, and so the values that the patches then had."""
        kinds = ["divSchemes"] if orthogonal else ["divSchemes", "laplacianSchemes"]
        return any(_words(self.schemes, kind) - IMPLICIT for kind in kinds)

    @property
    def adaptive(self) -> bool:
        return self.entries.word("adjustTimeStep", "no") in YES

    @property
    def timing(self) -> tuple[float, float]:
        """The increment and the period."""
        return self.entries.number("deltaT"), self.entries.number("endTime") - self.start

    @property
    def required(self) -> list[str]:
        """Of the log. A steady case that says when it has converged must do so."""
        converges = self.steady and self.solution.table("SIMPLE").table("residualControl")
        return ["^End$", *["solution converged"] * bool(converges)]

    def lasting(self, increment: float, increments: int, interval: int) -> str:
        """Entries that take the place of the case's own, when they follow them."""
        return (
            f"\n{WRITING}startTime {self.start!r}; deltaT {increment!r};\n"
            f"endTime {self.start + increment * increments!r}; writeInterval {interval};\n"
        )

    def require_converged(self, log: str, allowed: list[str], spreads: Mapping[str, float]) -> None:
        """OpenFOAM goes on from a solve that it has given up, and exits with 0.

        Its residuals are shares of a field's spread, so those of a uniform field are all round-off.
        `spreads` are shares of each field's size.
        """
        loosest: dict[str, tuple[float, float]] = {}
        for found in _SOLVE.finditer(log):
            if found[1] not in loosest:
                loosest[found[1]] = self._tolerances(found[1])
            absolute, relative = loosest[found[1]]
            # Both residuals are printed with as few digits as the case asks for.
            due, left = 1.01 * max(absolute, relative * float(found[2])), float(found[3])
            stalled = left * min(spreads.get(found[1], 1), 1) <= ROUNDING
            if (
                left > due
                and not stalled
                and not any(re.search(each, found[0]) for each in allowed)
            ):
                raise SolverError(
                    f"A solve did not converge: {found[0].strip()!r}. Raise its maxIter, or "
                    "accept such lines by `run.allow`."
                )

    def _tolerances(self, name: str) -> tuple[float, float]:
        """The log names a vector's components, and does not say which solve is the final one."""
        stems = {name, re.sub("[xyz]{1,2}$", "", name)}
        tables = [
            self.solution.table("solvers").table(s + end) for s in stems for end in ("", "Final")
        ]
        return (
            max((each.number("tolerance", 1e-6) for each in tables if each), default=1.0),
            max(each.number("relTol", 0.0) for each in tables),
        )


def logs_of_steps(log: str, steps: int, substeps: int) -> list[str]:
    """All of it, in one part for each of the model's steps."""
    starts = [found.start() for found in re.finditer("^Time = ", log, re.MULTILINE)]
    cuts = [0, *starts[substeps::substeps], *[len(log)] * steps][:steps]
    return [log[start:end] for start, end in pairwise([*cuts, len(log)])]


def _words(schemes: Dictionary, kind: str) -> set[str]:
    entries = (each for each in schemes.table(kind).values() if isinstance(each, Entry))
    return {word for each in entries for word in each.words} - {"none", "bounded"}


def _start(entries: Dictionary, times: list[float]) -> float:
    rule = entries.word("startFrom", "latestTime")
    if rule == "startTime":
        return entries.number("startTime")
    return (min if rule == "firstTime" else max)(times, default=0.0)


def _refuse_other_meshes(case: Path) -> None:
    if (case / "constant/regionProperties").exists():
        raise InvalidInput("The case has several regions, which romcert does not support.")
    moving = stored(case / "constant/dynamicMeshDict")
    if moving.exists() and read_dictionary(moving).word("dynamicFvMesh", "") != "staticFvMesh":
        raise InvalidInput("The case has a dynamic mesh, which romcert does not support.")
