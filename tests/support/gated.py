"""Solvers that log each call, and wait at one of them until a test lets them go on."""

import time
import zlib
from itertools import count
from pathlib import Path

import numpy as np

import romcert
from tests.support import networks
from tests.support.processes import until
from tests.support.steady import probed


def _gated(function, log, stop):
    calls = count(1)

    def gated(*arrays, **values):
        if log:
            query = b"".join(each.tobytes() for each in arrays) + repr(values).encode()
            with Path(log).open("a") as stream:
                print(zlib.crc32(query), file=stream)
            if next(calls) == stop:
                until(Path(f"{log}.open").exists, 600)
        return function(*arrays, **values)

    return gated


def network(log=None, stop=0):
    """Its runs count as slow on any machine. The short ones that check it are not logged."""
    run = networks.run_of(networks.network(0))
    gated = _gated(run, log, stop)

    def slowly(inputs, **values):
        time.sleep(0.1)
        return (gated if len(inputs) > 10 else run)(inputs, **values)

    return romcert.RunSolver(slowly, **networks.INFO)


def decay(log=None, stop=0):
    solve = _gated(lambda rate: np.exp(-rate * np.linspace(0, 1, 30)), log, stop)
    return probed(solve, 30, {"rate": (0.1, 100)})
