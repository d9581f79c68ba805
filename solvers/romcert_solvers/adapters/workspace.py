"""The folders in which a wrapped program runs, and the verdict on each run."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveFloat

from romcert.errors import InvalidInput, SolverError
from romcert.schema import Record
from romcert.wire.local import home
from romcert_solvers.adapters.batch import Batch
from romcert_solvers.adapters.launching import LOG, Launched, ending, tail
from romcert_solvers.adapters.reading import Pattern
from romcert_solvers.adapters.slurm import Slurm, SlurmOptions
from romcert_solvers.cancellation import stop_if_abandoned
from romcert_solvers.guardian import guardian

KEPT_FOLDERS = 10
"""Of failed calls, the latest. Each may hold a whole case, and a job can fail many calls."""
KNOWN_FAILURES = [r"\*ERROR", r"\*WARNING", r"FOAM FATAL", r"^\s*(ERROR )?STOP +(?!0\s*$)\S"]
"""What CalculiX, OpenFOAM and gfortran print when they fail and still exit with code 0."""


class Launch(Record):
    """The `[run]` table."""

    command: list[str] = Field(min_length=1)
    setup: list[list[str]] = []
    files: list[str] = []
    links: list[str] = []
    env: dict[str, str] = {}
    stdin: str | None = None
    timeout: PositiveFloat = 3600
    exit_codes: list[int] = [0]
    logs: list[str] = []
    require: list[Pattern] = []
    forbid: list[Pattern] = []
    allow: list[Pattern] = []
    """Lines that are harmless, although they match `forbid` or a known failure."""
    slurm: SlurmOptions | None = Field(None, exclude=True)
    """Where a call runs changes no answer, so no fingerprint covers it."""


class Workspace:
    """Holds one prepared folder, and gives each call a fresh copy of it."""

    @classmethod
    def open(cls, settings: Launch, source: Path, resources: ExitStack) -> Self:
        """Paths are relative to `source`. Its folders and jobs end with `resources`."""
        if settings.slurm is None:
            return cls(settings, source, scratch_folder(resources))
        root = scratch_folder(resources, settings.slurm.shared_folder(source))
        slurm = Slurm(settings.slurm, settings.timeout)
        batch = Batch(slurm, settings.env, settings.timeout, root)
        resources.enter_context(slurm.watched())
        return cls(settings, source, root, batch)

    def __init__(
        self, settings: Launch, source: Path, root: Path, batch: Batch | None = None
    ) -> None:
        self._settings, self._root, self._prepared = settings, root, root / "prepared"
        self._call = batch.run if batch else self._execute
        self._prepared.mkdir()
        for name in settings.files + settings.links:
            origin = source / name
            target = self._prepared / (name if _is_inside(name) else origin.name)
            if not origin.exists():
                raise InvalidInput(f"The worker file names {origin}, which does not exist.")
            target.parent.mkdir(parents=True, exist_ok=True)
            if name in settings.links:
                target.symlink_to(origin.absolute())
            elif origin.is_dir():
                shutil.copytree(origin, target, dirs_exist_ok=True)
            else:
                shutil.copy2(origin, target)
        for command in filter(None, settings.setup):
            if (code := self._execute(command, self._prepared, None)) != 0:
                raise InvalidInput(
                    f"The set-up {command[0]!r} {ending(code)}. {tail(self._log(self._prepared))}"
                )

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A fresh folder. If the call in it fails, it is kept, and the error says where."""
        folder = Path(tempfile.mkdtemp(prefix="call-", dir=self._root))
        try:
            shutil.copytree(
                self._prepared, folder, symlinks=True, copy_function=_provide, dirs_exist_ok=True
            )
            yield folder
        except SolverError as error:
            stop_if_abandoned()
            if not (folder / LOG).exists():
                raise
            log = tail(self._log(folder))
            raise SolverError(f"{error} {log}\nIts folder is kept: {_keep(folder)}") from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def run(self, command: Sequence[str], folder: Path) -> None:
        settings = self._settings
        if (stdin := settings.stdin) and not (folder / stdin).is_file():
            raise SolverError(
                f"The file {stdin!r} for standard input is not among the templates or files."
            )
        if (code := self._call(command, folder, stdin)) not in settings.exit_codes:
            raise SolverError(f"The program {ending(code)}.")
        log = self._log(folder)
        for pattern in KNOWN_FAILURES + settings.forbid:
            for found in re.finditer(pattern, log, re.MULTILINE):
                line = log[log.rfind("\n", 0, found.end()) + 1 :][:300].partition("\n")[0]
                if not any(re.search(harmless, line) for harmless in settings.allow):
                    raise SolverError(
                        f"The program's log holds the forbidden line {line.strip()!r}. "
                        "Mend its cause or, if it is harmless, list it in `allow` under [run]."
                    )
        for pattern in settings.require:
            if not re.search(pattern, log, re.MULTILINE):
                raise SolverError(f"The program's log lacks the required {pattern!r}.")

    def _execute(self, command: Sequence[str], folder: Path, stdin: str | None) -> int:
        """On this machine."""
        with (
            (folder / LOG).open("wb") as log,
            Path(folder / stdin if stdin else os.devnull).open("rb") as source,
        ):
            streams = {"stdin": source, "stdout": log, "stderr": subprocess.STDOUT}
            process = Launched(command, folder, self._settings.env, **streams)
        return process.finish(self._settings.timeout)

    def _log(self, folder: Path) -> str:
        paths = (folder / name for name in (LOG, *self._settings.logs))
        return "\n".join(
            p.read_text(encoding="utf-8", errors="replace") for p in paths if p.is_file()
        )


def inside(folder: Path, name: str) -> Path:
    """A file of one call. Anywhere else, calls that run at once would overwrite one another."""
    path = folder / name
    if not _is_inside(name) or not path.parent.resolve().is_relative_to(folder.resolve()):
        raise SolverError(f"The path {name!r} leaves the folder of the call.")
    return path


def scratch_folder(resources: ExitStack, parent: Path | None = None) -> Path:
    """A private folder that goes with `resources`, or with this process."""
    parent = parent or Path(tempfile.gettempdir())
    try:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="romcert-", dir=parent)).absolute()
    except OSError as error:
        raise InvalidInput(f"Cannot make a folder in {parent}: {error.strerror}.") from None
    resources.enter_context(guardian.duty("folder", str(folder)))
    resources.callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _provide(source: str, target: str) -> None:
    """Copy, since the program may overwrite it. A compiled program is only linked.

    A copy that another thread's fork still holds open cannot be started.
    """
    if Path(source).name == LOG:
        return
    with Path(source).open("rb") as stream:
        program = os.access(source, os.X_OK) and stream.read(2) in (b"\x7fE", b"#!", b"\xcf\xfa")
    if program:
        Path(target).symlink_to(source)
    else:
        shutil.copy(source, target)


def _keep(folder: Path) -> Path:
    kept = home() / "failed-calls"
    kept.mkdir(mode=0o700, parents=True, exist_ok=True)
    target = kept / f"{time.time_ns()}-{folder.name}"
    with suppress(OSError):
        shutil.move(folder, target)
    for old in sorted(kept.iterdir())[:-KEPT_FOLDERS]:
        shutil.rmtree(old, ignore_errors=True)
    return target
