"""One call as one batch job, and whether its failure is the program's or the cluster's.

Learning takes a `SolverError` for a limit of the solver. A job that was refused, pre-empted or lost
says nothing about its query, so that is a `SolverUnreachable`, and the query is asked again.
"""

import os
import re
import shlex
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from romcert.errors import InvalidInput, SolverError, SolverUnreachable
from romcert_solvers.adapters.launching import LOG, POLL_SECONDS, overdue
from romcert_solvers.adapters.slurm import Slurm, Status
from romcert_solvers.cancellation import report_queued, stop_if_abandoned

SCRIPT, STARTED, EXIT = "romcert-job.sh", "romcert.started", "romcert.exit"
SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
"""Seconds between looks at the queue. Between these, a tenth of the job's age: that is all that
a call loses, and long jobs spare a controller that the whole cluster shares."""
SILENCE = 600.0
"""Seconds without a reply from squeue. Jobs outlast a restart of the controller, as calls must."""
FILE_LAG = 65.0
"""Seconds for a node's file to appear here. NFS keeps an old listing for up to a minute."""

FORGOTTEN = Status("FORGOTTEN")
LOST = {
    "PREEMPTED": "was pre-empted. If that goes on, choose another `partition` or `qos`",
    "CANCELLED": "was cancelled or pre-empted, but not by this worker",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "got a node that did not boot",
    "DEADLINE": "did not start before its deadline",
    "SPECIAL_EXIT": "was stopped and held by the cluster",
}
ENDED = {"COMPLETED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", FORGOTTEN.state, *LOST}
HOPELESS = re.compile(
    r"PartitionTimeLimit|PartitionConfig|BadConstraints|Invalid(Account|QOS)"
    r"|(Assoc|QOS)Max\w*Per(Job|Node)\w*|DependencyNeverSatisfied"
)
"""The reasons for a wait that no patience ends."""
USUAL_REASONS = ("None", "Priority", "Resources")
QUEUED = "It waits in Slurm's queue"


class Batch:
    """Any number of threads may run calls. They share each look at the queue."""

    def __init__(self, slurm: Slurm, env: Mapping[str, str], timeout: float, root: Path) -> None:
        try:
            slurm.try_out(root)
        except SolverUnreachable as error:
            raise InvalidInput(
                f"Slurm refuses a job with the options in [run.slurm] and a `timeout` of "
                f"{timeout:g} s. {error}"
            ) from None
        self._slurm, self._env, self._timeout = slurm, env, timeout
        self._submitting, self._unfinished = threading.Lock(), set[str]()
        self._looking, self._jobs = threading.Lock(), dict[str, Status]()
        self._asked = self._answered = time.monotonic()
        self._trouble = ""

    def run(self, command: Sequence[str], folder: Path, stdin: str | None) -> int:
        """Return the program's exit code, or minus the signal that killed it."""
        for name in (STARTED, EXIT):
            (folder / name).unlink(missing_ok=True)
        (folder / SCRIPT).write_bytes(os.fsencode(_script(command, folder, stdin, self._env)))
        report_queued(f"{QUEUED}.")
        id = self._submit(folder / SCRIPT)
        try:
            status = self._follow(id)
        except BaseException:
            with suppress(SolverUnreachable):  # the job's own time limit remains
                self._slurm.cancel(id)
            raise
        finally:
            self._unfinished.discard(id)
            report_queued(None)
            _refresh(folder)
        return self._verdict(id, status, folder)

    def _submit(self, script: Path) -> str:
        """One at a time. Clusters limit each user's jobs, so a refusal waits for one to end."""
        while not self._submitting.acquire(timeout=POLL_SECONDS):
            stop_if_abandoned()
        try:
            while True:
                stop_if_abandoned()
                others = set(self._unfinished)
                try:
                    self._unfinished.add(id := self._slurm.submit(script))
                    return id
                except SolverUnreachable as error:
                    if not others:
                        raise SolverUnreachable(f"Slurm refused the job. {error}") from None
                    report_queued(f"It waits for other jobs to end. Slurm refuses more: {error}")
                while others <= self._unfinished:
                    _sleep(POLL_SECONDS)
        finally:
            self._submitting.release()

    def _follow(self, id: str) -> Status:
        submitted = time.monotonic()
        while True:
            last = time.monotonic()
            _sleep(min(max((last - submitted) / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
            if (status := self._status(id, submitted, last)) is None:
                continue
            if status.state in ENDED:
                return status
            if status.seconds > self._timeout:
                raise overdue(self._timeout)
            if status.state == "PENDING" and HOPELESS.fullmatch(status.reason):
                raise SolverUnreachable(
                    f"Slurm would never start job {id}: {status.reason}. Ask for less, or for "
                    "another partition, in [run.slurm] and `timeout`."
                )
            report_queued(_why_waiting(status))

    def _status(self, id: str, submitted: float, since: float) -> Status | None:
        """As of some time after `since`, or None while the controller is silent."""
        with self._looking:
            if self._asked <= since:
                self._asked = time.monotonic()
                try:
                    self._jobs, self._answered = self._slurm.jobs(), self._asked
                except SolverUnreachable as error:
                    self._trouble = str(error)
            if self._answered > since:
                return self._jobs.get(id, FORGOTTEN)
            if time.monotonic() - max(self._answered, submitted) > SILENCE:
                raise SolverUnreachable(f"Slurm has been silent for {SILENCE:g} s. {self._trouble}")
            return None

    def _verdict(self, id: str, status: Status, folder: Path) -> int:
        """Slurm's word comes first: a program that is told to stop may still exit with code 0."""
        if status.state in LOST:
            raise SolverUnreachable(f"Slurm job {id} {LOST[status.state]}.")
        if status.state == "TIMEOUT":
            raise overdue(self._timeout)
        if status.state == "OUT_OF_MEMORY":
            raise SolverError(f"Slurm job {id} ran out of memory. Raise `memory` in [run.slurm].")
        deadline = time.monotonic() + FILE_LAG * (status.state != "FAILED")
        while EXIT not in (names := _refresh(folder)) and time.monotonic() < deadline:
            _sleep(SHORTEST_PAUSE)
        if EXIT in names:
            code = int((folder / EXIT).read_bytes())
            return 128 - code if code - 128 in signal.valid_signals() else code
        if STARTED in names:
            raise SolverUnreachable(
                f"Slurm job {id} was killed, or {folder.parent} is full: {status.reason}."
            )
        raise SolverUnreachable(
            f"Slurm job {id} did not start in {folder}. If the nodes cannot write there, "
            "set `folder` in [run.slurm] to one that they share with the worker."
        )


def _why_waiting(status: Status) -> str | None:
    if status.state == "PENDING":
        return QUEUED + f": {status.reason}" * (status.reason not in USUAL_REASONS) + "."
    return "Slurm has suspended it." if status.state == "SUSPENDED" else None


def _script(command: Sequence[str], folder: Path, stdin: str | None, env: Mapping[str, str]) -> str:
    """It succeeds once it has recorded the program's end, whatever that was."""
    lines = [
        "#!/bin/sh",
        f"cd {shlex.quote(str(folder))} || exit",
        # sbatch may report a failure and still have submitted it, so two jobs may share a folder.
        f"(set -C; : > {STARTED}) || exit",
        *(f"export {shlex.quote(f'{name}={value}')}" for name, value in env.items()),
        f"(exec {shlex.join(command)}) < {shlex.quote(stdin or os.devnull)} >> {LOG} 2>&1",
        f"echo $? > {EXIT}.part && mv {EXIT}.part {EXIT}",
    ]
    return "\n".join([*lines, ""])


def _refresh(folder: Path) -> set[str]:
    """The names in a folder. NFS drops its cache of a file or folder when that is opened."""
    for parent, _, names in os.walk(folder):
        for path in filter(Path.is_file, (Path(parent, name) for name in names)):
            with suppress(OSError):
                path.open("rb").close()
    return {path.name for path in folder.iterdir()}


def _sleep(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        stop_if_abandoned()
        time.sleep(min(left, POLL_SECONDS))
