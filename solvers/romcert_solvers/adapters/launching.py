"""Start outside programs, and end them together with all that they started."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from romcert.errors import SolverError

TAIL_LINES = 12
POLL_SECONDS = 0.1
"""Between two looks at the clock, and at whether the caller is still there."""


def launch(
    command: Sequence[str], folder: Path, env: Mapping[str, str], **streams: Any
) -> "subprocess.Popen[bytes]":
    """In a process group of its own, with no shell, and without romcert's own secrets."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("ROMCERT_")
    }
    options: dict[str, Any] = {"cwd": folder, "env": inherited | {"PWD": str(folder)} | dict(env)}
    try:
        return subprocess.Popen(command, start_new_session=True, **options, **streams)
    except (OSError, ValueError) as error:
        raise SolverError(f"Cannot start {command[0]!r}: {error}.") from None


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def ending(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed: {signal.strsignal(-code)}"


def tail(log: str) -> str:
    lines = [line[:300] for line in log[-20_000:].splitlines() if line.strip()][-TAIL_LINES:]
    return "\n    ".join(["Its log ends:", *lines]) if lines else "Its log is empty."
