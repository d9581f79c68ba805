"""A small solver for workers, which can be slow, keep a log, fail, or change while it runs."""

import hashlib
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import romcert
from romcert.solver import chained

SIZE = 40
INPUT = np.sin(np.arange(60) / 5)[:, None]


def rod(
    seconds=0.0,
    log=None,
    switch=None,
    cubic=0.0,
    size=SIZE,
    flaky=0.0,
    floor=None,
    brake=None,
    **info,
):
    """`switch` names a file that holds a fault, or a factor for the conductivity.

    A share `flaky` of the calls fails, and so does each with a state below `floor`.
    While the file `brake` exists, it holds further seconds for each step.
    """
    rng = np.random.default_rng(0)

    def step(x, u, job=0):
        time.sleep(seconds)
        with suppress(FileNotFoundError):
            time.sleep(float(Path(brake).read_text()) if brake else 0)
        setting = Path(switch).read_text() if switch else "1"
        if setting.startswith("outage of"):
            left = int(setting.split()[-1]) - 1
            flip(switch, f"outage of {left}" if left else "1")
            raise OSError("no licence is free")
        if setting.startswith("stall for") and x.any():
            flip(switch, "1")
            Path(f"{switch}.stalled").write_text(f"{job:g}")
            time.sleep(float(setting.split()[-1]))
        if setting.startswith("stall for"):
            setting = "1"
        if rng.random() < flaky:
            raise OSError("no licence is free")
        if floor is not None and x.min() < floor:
            raise ValueError("the material table ends")
        if setting == "jitter":
            setting = 1 + 1e-9 * np.random.default_rng().random()
        if setting == "raise":
            raise ZeroDivisionError("the mesh has collapsed")
        if setting in ("nan", "shape"):
            return x * np.nan if setting == "nan" else x[1:]
        padded = np.concatenate([u, x, [0]])
        if log:
            query = hashlib.sha256(padded.tobytes()).hexdigest()[:16]
            with Path(log).open("a") as stream:
                stream.write(f"{time.time()} {job:g} {query}\n")
        return x + 0.25 * float(setting) * np.diff(padded, 2) - cubic * x**3

    return romcert.FunctionSolver(step, state_size=size, input_size=1, dt=0.1, name="rod", **info)


def flip(switch, setting):
    """At one stroke, so that no step reads half of it."""
    (draft := Path(f"{switch}.{threading.get_ident()}")).write_text(setting)
    draft.replace(switch)


def calls(log):
    """The time, job and query of each logged call."""
    lines = Path(log).read_text().split("\n")[:-1] if Path(log).exists() else []
    return [(float(when), int(job), query) for when, job, query in map(str.split, lines)]


def cooling(**info):
    """With no input, and a rollout."""
    step = rod(cubic=0.05).step

    def rollout(x, inputs):
        return chained(step, x, np.zeros((len(inputs), 1)))

    return romcert.FunctionSolver(
        lambda x, u: rollout(x, [u])[0],
        state_size=SIZE,
        input_size=0,
        dt=0.1,
        rollout=rollout,
        **info,
    )


def two_step(inputs, start=None, factor=1.0):
    """A rod by Adams and Bashforth, whose first step is Euler's: its states from `start` on."""
    states, rates = [np.zeros(SIZE) if start is None else start], []
    for row in inputs:
        rates = [*rates[-1:], 0.2 * factor * np.diff(np.concatenate([row, states[-1], [0]]), 2)]
        states.append(states[-1] + 1.5 * rates[-1] - 0.5 * rates[0])
    return np.array(states)


def multistep(restarts=False, log=None, switch=None, **info):
    """That rod as a solver. `log` gets the steps of each launch, and `switch` holds its factor."""

    def run(inputs, start=None):
        if log:
            with Path(log).open("a") as stream:
                stream.write(f"{len(inputs)}\n")
        return two_step(inputs, start, float(Path(switch).read_text()) if switch else 1.0)

    def rollout(x, inputs):
        return run(inputs, x)[1:]

    info |= {"state_size": SIZE, "input_size": 1, "dt": 0.1}
    if restarts:
        return romcert.FunctionSolver(lambda x, u: rollout(x, [u])[0], rollout=rollout, **info)
    return romcert.RunSolver(run, **info)


def launches(log):
    """The steps of each that `multistep` has logged."""
    return [int(word) for word in Path(log).read_text().split()] if Path(log).exists() else []
