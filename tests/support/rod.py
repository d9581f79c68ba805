"""A small solver for workers, which can be slow, keep a log, fail, or change while it runs."""

import hashlib
import time
from pathlib import Path

import numpy as np

import romcert
from romcert.solver import chained

SIZE = 40
INPUT = np.sin(np.arange(60) / 5)[:, None]


def rod(seconds=0.0, log=None, switch=None, cubic=0.0, size=SIZE, flaky=0.0, floor=None, **info):
    """`switch` names a file that holds a fault, or a factor for the conductivity.

    A share `flaky` of the calls fails, and so does each with a state below `floor`.
    """
    rng = np.random.default_rng(0)

    def step(x, u, job=0):
        time.sleep(seconds)
        setting = Path(switch).read_text() if switch else "1"
        if setting.startswith("outage of"):
            left = int(setting.split()[-1]) - 1
            Path(switch).write_text(f"outage of {left}" if left else "1")
            raise OSError("no licence is free")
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
    (draft := Path(f"{switch}.draft")).write_text(setting)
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
