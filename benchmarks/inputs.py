"""What learning a linear solver costs as its inputs grow many."""

import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import romcert
from benchmarks.table import Row
from benchmarks.usage import peak


def heated_rod(size, inputs):
    """It loses heat everywhere, and has evenly spaced heaters."""
    heaters = np.zeros((inputs, size))
    heaters[np.arange(inputs), np.linspace(0, size - 1, inputs).astype(int)] = 0.25

    def step(states, loads):
        return 0.99 * states + 0.2 * np.diff(np.pad(states, [(0, 0), (1, 1)]), 2) + loads @ heaters

    return romcert.FunctionSolver(step, state_size=size, input_size=inputs, dt=0.01, batched=True)


def cost(size, inputs, horizon):
    """Processor seconds, and the peak of this process's memory in GB."""
    options = {"input_range": (-1, 1), "rank": 10}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        romcert.learn(heated_rod(10, 1), horizon=10, **options)  # for the imports
        start = time.process_time()
        romcert.learn(heated_rod(size, inputs), horizon=horizon, **options)
    return time.process_time() - start, peak(os.getpid()) / 1e9


def alone(*sizes):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(cost, *sizes).result()


def measure():
    few, many = (alone(3000, inputs, 500)[0] for inputs in (2, 20))
    work, detail = (
        "Learning with 3,000 states, from 2 to 20 inputs",
        f"{few:.1f} s and {many:.0f} s",
    )
    yield Row(work, many / few, "× the processor time", at_most=15, detail=detail)
    seconds, memory = alone(500, 200, 10_000)
    work = "Learning with 500 states, 200 inputs and 10,000 steps"
    yield Row(work, memory, "GB", at_most=1.5, detail=f"{seconds:.0f} s")
