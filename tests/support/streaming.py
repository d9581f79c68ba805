"""A solver of any size whose truth is a few modes, and a way to make small jobs stream."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import romcert

MODES = np.arange(1, 13)
RATES = 1 / (1 + 0.02 * MODES**2)
LOADS = (1 - RATES)[:, None] * np.sin(np.pi * np.outer(MODES, [0.23, 0.71])) / MODES[:, None] ** 2


def shapes(size):
    return np.sin(np.pi * np.outer(MODES, np.linspace(0, 1, size)))


def coordinates(inputs):
    return np.array([z := 0.0 * MODES, *(z := RATES * z + LOADS @ u for u in inputs)])


def truth(size, inputs):
    return 300 + coordinates(inputs) @ shapes(size)


def long_rod(size, decimals=None, **info):
    """Two heaters on a rod at 300 K. It yields its states in one array, which it reuses."""
    modes = shapes(size)

    def run(inputs):
        state = np.empty(size)
        for z in coordinates(inputs):
            np.add(300, z @ modes, out=state)
            yield state if decimals is None else state.round(decimals, out=state)

    return romcert.RunSolver(run, state_size=size, input_size=2, dt=1.0, **info)


def stream_everything(monkeypatch, folder, band=300, panel=900):
    """Every run goes to a file, in bands, panels and blocks whose edges do not meet."""
    monkeypatch.setenv("ROMCERT_SCRATCH", str(folder))
    for name, value in {"IN_MEMORY": 0, "BAND": band, "PANEL": panel}.items():
        monkeypatch.setattr(f"romcert.scratch.{name}", value)
    monkeypatch.setattr("romcert.learning.responses.measured.BLOCK", 0)
    monkeypatch.setattr("romcert.learning.responses.measured.NARROWEST", 7)


def open_files(folder, pid=None):
    """Also those that have no name."""
    found = []
    for link in Path(f"/proc/{psutil.Process(pid).pid}/fd").glob("*"):
        with suppress(OSError):
            found.append(str(link.readlink()))
    return [each for each in found if each.startswith(f"{folder}/")]
