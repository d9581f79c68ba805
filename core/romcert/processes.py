"""What the entry points of romcert's processes share."""

import errno
import gc
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO

from romcert.errors import RomcertError

RESTING_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "22"}
"""For a child's environment. Idle BLAS threads would spin for 2²⁶ cycles or more, on cores that a
solver or another request may need."""


def run_command(command: Callable[[], object]) -> None:
    """Run a command, showing our own errors as a message instead of a traceback."""
    # As an exit, being told to stop lets the clean-up run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's names may not fit a pipe's code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except (RomcertError, OSError) as error:
        taken = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        advice = ". Stop what serves there, or choose another --port." * taken
        sys.exit(printable(f"Error: {error}{advice}"))
    finally:
        gc.freeze()  # or the exit spends a fifth of a second collecting what it is about to drop


def printable(text: object) -> str:
    """Without the control characters by which a name or a log could steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))


def private_input() -> IO[bytes]:
    """Standard input, out of the reach of libraries and children, which then find it empty.

    On Windows, loading SciPy hangs for as long as another thread waits for standard input.
    """
    stream = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as empty:
        os.dup2(empty.fileno(), 0)
    return stream


def private_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """The same, and standard output. What others print then goes to standard error."""
    pipes = private_input(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipes


def stop_with_parent() -> None:
    """Stop this process once its standard input closes, as it does when the parent dies."""

    def watch(pipe: IO[bytes]) -> None:
        while pipe.read(4096):
            pass
        signal.raise_signal(signal.SIGTERM)  # on Windows, os.kill would allow no clean-up

    threading.Thread(target=watch, args=[private_input()], daemon=True).start()
