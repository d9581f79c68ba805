"""`romcert demo`: the whole service on one problem, in processes that end with it."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import httpx
import numpy as np

from romcert.arrays import Matrix, Vector
from romcert.errors import RomcertError
from romcert.files import npy
from romcert.model import Run
from romcert.wire.queries import NPY
from romcert_client.client import Client

T = TypeVar("T")
STEPS, RANK = 1000, 12


def run(plot: Path) -> None:
    with ExitStack() as resources:
        home, token = resources.enter_context(tempfile.TemporaryDirectory()), secrets.token_hex()
        env = {name: value for name, value in os.environ.items() if not name.startswith("ROMCERT_")}
        env |= {"ROMCERT_HOME": home, "ROMCERT_TOKEN": token}
        print("Starting a worker for the pipe, and the service.", flush=True)
        worker = resources.enter_context(
            _started(env, "romcert_solvers", "worker", "romcert_solvers.examples:implicit_pipe")
        )
        coordinator = resources.enter_context(_started(env, "romcert_server", "serve"))
        client = resources.enter_context(Client(coordinator(), token=token))
        solver = client.add_solver(worker())

        t, heater = solver.info.dt * np.arange(STEPS)[:, None], np.arange(1, 6)
        training, names = np.sin(4 * np.pi * heater * t), [f"heater_{each}" for each in heater]
        # The pipe is linear by construction, so the steps that would test that are saved.
        job = client.learn(solver, inputs=[training], input_names=names, rank=RANK, affine=True)
        model = job.wait(progress=True)
        print(model)
        new_input = np.exp(-4 * t) * np.sin(7 * np.pi * heater * t)
        print("Running a new input on the solver and on the model.", flush=True)
        truth, slow = _timed(lambda: _solve(solver.urls[0], model.initial_state, new_input))

    prediction = model.predict(new_input)
    fast = min(_timed(lambda: model.predict(new_input))[1] for _ in range(5))
    bare = min(_timed(lambda: model.predict(new_input, bound=False))[1] for _ in range(5))
    error, bound = np.linalg.norm(truth - prediction.states(), axis=1), prediction.error_bound
    if bound is None or not (error <= bound).all():
        raise RomcertError("The bound does not hold. This is a fault in romcert.")
    steps = model.provenance["steps"]
    print(f"  solver steps  {steps} to learn with `affine=True`, where one run takes {STEPS}")
    print(f"  true error    {error.max():.6g} at most")
    print(f"  bound         {bound.max():.6g} at most, and never below the error")
    print(f"  speed-up      {slow / fast:,.0f} times with the bound, {slow / bare:,.0f} without")
    _draw(prediction, truth, error, bound, plot)
    print(f"  plot          {plot}")


@contextmanager
def _started(env: dict[str, str], *command: str) -> Iterator[Callable[[], str]]:
    """Start a server on a free port. The result waits for its address."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", *command, "--port", "0", "--child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=env,
            text=True,
            start_new_session=True,
        ) as process,
    ):

        def address() -> str:
            assert process.stdout is not None
            if line := process.stdout.readline():
                return line.split()[-1]
            log.seek(0)
            printed = log.read().decode(errors="replace")
            raise RomcertError(f"`romcert {command[1]}` did not start:\n{printed}")

        try:
            yield address
        finally:
            assert process.stdin is not None
            process.stdin.close()  # on Windows, a signal would allow no clean-up
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def _solve(url: str, state: Vector, inputs: Matrix) -> Matrix:
    body, headers = b"".join(npy.encode(state, inputs)), {"Content-Type": NPY}
    with httpx.Client(timeout=None, trust_env=False) as http:
        reply = http.post(f"{url}/v1/rollout", content=body, headers=headers)
    return np.vstack([state, *npy.decode(reply.raise_for_status().content, 1)])


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _draw(prediction: Run, truth: Matrix, error: Vector, bound: Vector, path: Path) -> None:
    from romcert.report.plots import panels, plot_errors

    figure, (left, right) = panels(2)
    node, times, system = int(truth.std(axis=0).argmax()), prediction.times, prediction.model.system
    left.plot(times, truth[:, node], linewidth=3.5, alpha=0.5, color="grey", label="solver")
    left.plot(times, prediction.states()[:, node], linewidth=1.4, label=f"model of rank {RANK}")
    left.set(xlabel=system.time.label, title=f"Temperature at one of {truth.shape[1]:,} nodes")
    left.legend(frameon=False)
    plot_errors(right, times[2:], {"bound": bound[2:], "error": error[2:]})
    right.set(xlabel=system.time.label, title="True error and bound, on a new input")
    figure.savefig(path, dpi=130)
