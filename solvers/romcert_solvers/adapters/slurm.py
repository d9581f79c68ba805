"""The `[run.slurm]` table, and Slurm's own commands."""

import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from pydantic import PositiveInt, field_validator

from romcert.errors import InvalidInput, SolverError, SolverUnreachable
from romcert.schema import Record
from romcert.wire.local import home
from romcert_solvers.adapters.launching import LOG, Launched
from romcert_solvers.guardian import COMMAND_SECONDS, guardian

FLAGS = {"tasks": "ntasks", "cpus": "cpus-per-task", "memory": "mem"}
"""The keys whose option of sbatch has another name."""
OWN = ("array", "chdir", "error", "job-name", "output", "requeue", "test-only", "wait", "wrap")
RESERVED = {
    "time": "set `timeout` under [run]",
    "clusters": "set SLURM_CLUSTERS for the worker, so that squeue and scancel see it too",
} | dict.fromkeys(OWN, "romcert submits and follows each job itself")
COMMANDS_AT_ONCE = 8
"""A thousand calls at once must not become a thousand processes on a login node."""


class SlurmOptions(Record):
    """What each call asks of the cluster. Whatever is left out takes the cluster's default."""

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    nodes: PositiveInt | None = None
    tasks: PositiveInt | None = None
    cpus: PositiveInt | None = None
    memory: str | None = None
    licenses: str | None = None
    options: list[str] = []
    folder: str | None = None

    @field_validator("options")
    @classmethod
    def _leave_ours_alone(cls, options: list[str]) -> list[str]:
        for option in options:
            if not option.startswith("--"):
                raise ValueError(f"write {option!r} in its long form, as in '--gres=gpu:1'")
            if (name := option[2:].partition("=")[0]) in RESERVED:
                raise ValueError(f"leave out --{name}: {RESERVED[name]}")
        return options

    def shared_folder(self, source: Path) -> Path:
        """The nodes do not see this machine's temporary folder, but mostly the user's home."""
        if self.folder is None:
            return home() / "calls"
        if "$" in (expanded := os.path.expandvars(self.folder)):
            raise InvalidInput(f"The `folder` {self.folder!r} names a variable that is not set.")
        return source / Path(expanded).expanduser()

    def flags(self) -> list[str]:
        given = self.model_dump(exclude={"options", "folder"}, exclude_none=True)
        return [
            *(f"--{FLAGS.get(key, key)}={value}" for key, value in given.items()),
            *self.options,
        ]


@dataclass(frozen=True)
class Status:
    state: str
    reason: str = ""
    seconds: int = 0
    """For which it has run: neither its wait in the queue nor a suspension counts."""


class Slurm:
    """The jobs of one worker, which share a name. A command that fails is `SolverUnreachable`."""

    def __init__(self, options: SlurmOptions, timeout: float) -> None:
        name = f"romcert-{os.urandom(4).hex()}"
        self._ours = f"--name={name}"
        self._sbatch = [
            "sbatch",
            *options.flags(),
            f"--job-name={name}",
            f"--time={ceil(timeout / 60)}",
            "--no-requeue",  # it would start again among the files of its first try
        ]
        self._turn = threading.Semaphore(COMMANDS_AT_ONCE)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """No job outlasts this, even if the process is killed or the job's id never arrived."""
        command = ["scancel", self._ours]
        with guardian.duty("command", *command):
            try:
                yield
            finally:
                with suppress(SolverUnreachable):
                    self._ask(command)

    def try_out(self, folder: Path) -> None:
        """Ask whether such a job could ever run, and submit none."""
        self._ask([*self._sbatch, "--test-only", "--wrap=true"], folder)

    def submit(self, script: Path) -> str:
        """Return the job's id. A site's wrapper of sbatch may print a banner before it."""
        output = f"--output={script.with_name(LOG)}".replace("%", "%%")
        printed = self._ask([*self._sbatch, output, "--parsable", str(script)], script.parent)
        ids = [line.strip().partition(";")[0] for line in printed.splitlines()]
        if not (ids := [each for each in ids if each.isdecimal()]):
            raise SolverUnreachable(f"sbatch printed no job id, but {printed[:300]!r}.")
        return ids[-1]

    def jobs(self) -> dict[str, Status]:
        """By id. Slurm forgets a job some minutes after its end."""
        layout = ["--all", "--states=all", "--noheader", "--format=%i|%T|%M|%r"]
        rows = [
            line.split("|", 3)
            for line in self._ask(["squeue", "--me", self._ours, *layout]).split("\n")
        ]
        return {row[0]: Status(row[1], row[3], _seconds(row[2])) for row in rows if len(row) == 4}

    def cancel(self, id: str) -> None:
        self._ask(["scancel", id])

    def _ask(self, command: list[str], folder: Path = Path("/")) -> str:
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        try:
            with self._turn, Launched(command, folder, _misleading(), **streams) as process:
                try:
                    printed, complaint = process.communicate(timeout=COMMAND_SECONDS)
                finally:
                    process.end()
        except SolverError as error:
            raise SolverUnreachable(
                f"{error} Start the worker where Slurm's commands work."
            ) from None
        except subprocess.TimeoutExpired:
            raise SolverUnreachable(
                f"{command[0]} gave no answer in {COMMAND_SECONDS} s."
            ) from None
        if process.returncode:
            words = " ".join(complaint.decode(errors="replace").split())[-1000:].rstrip(".")
            raise SolverUnreachable(f"{words or f'{command[0]} failed'}.")
        return printed.decode(errors="replace")


def _misleading() -> dict[str, None]:
    """Variables that would hide a job, or give it the resources of a job that holds the worker."""
    unwanted = ("SQUEUE_", "SCANCEL_", *["SLURM_"] * ("SLURM_JOB_ID" in os.environ))
    needed = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
    return {n: None for n in os.environ if n.startswith(unwanted) and not n.startswith(needed)}


def _seconds(clock: str) -> int:
    """Of `[[days-]hours:]minutes:seconds`. Slurm prints a word where two clocks disagree."""
    parts = zip(reversed(clock.replace("-", ":").split(":")), (1, 60, 3600, 86400), strict=False)
    return sum(int(part) * unit for part, unit in parts if part.isdecimal())
