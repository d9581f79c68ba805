"""What the entry points of romcert's processes share."""

import gc
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Callable

from romcert.errors import RomcertError


def run_command(command: Callable[[], object]) -> None:
    """Run a command, showing our own errors as a message instead of a traceback."""
    # As an exit, being told to stop lets the clean-up run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's names may not fit a pipe's code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except (RomcertError, OSError) as error:
        sys.exit(printable(f"Error: {error}"))
    finally:
        gc.freeze()  # or the exit spends a fifth of a second collecting what it is about to drop


def printable(text: object) -> str:
    """Without the control characters by which a name or a log could steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))


def stop_with_parent() -> None:
    """Stop this process once its standard input closes, as it does when the parent dies."""

    def watch() -> None:
        while os.read(0, 4096):
            pass
        signal.raise_signal(signal.SIGTERM)  # on Windows, os.kill would allow no clean-up

    threading.Thread(target=watch, daemon=True).start()
