"""Test a worker against the protocol, and then its solver."""

import numpy as np

from romcert.arrays import Floats, Matrix
from romcert.errors import SolverError
from romcert.learning import Finding, Report, run_check, validate_job
from romcert.learning.keeping.witnesses import repeats
from romcert.retrying import Retries
from romcert.solver import NO_ROW, OWN_START
from romcert.spec import JobSpec
from romcert.wire.info import SolverInfo
from romcert_server import logs
from romcert_server.pool import Pool
from romcert_server.remote import RemoteWorker

REMEDY = (
    "Compare the worker with the page on the worker protocol, or try `romcert worker --dry-run`."
)


def check(workers: list[RemoteWorker], spec: JobSpec) -> Report:
    try:
        with Pool(workers, on_wait=logs.tell_once) as pool:
            spec = spec.in_numbers(pool.info)
            report = run_check(pool, spec)
            finding, steps = _protocol(workers[0], workers[0].connect(), spec, report.fit)
    except SolverError as error:
        return Report((Finding("protocol", False, str(error), REMEDY),))
    return Report((finding, *report.findings), report.steps + steps)


def _protocol(
    worker: RemoteWorker, info: SolverInfo, spec: JobSpec, repeatable: bool
) -> tuple[Finding, int]:
    """Two rows in one JSON request must equal the same rows sent alone, in binary if offered.

    Of a solver that does not restart, a run of two steps must be the same in both formats,
    and of a steady one a solve.
    """
    values = {
        name: float(np.mean(given)) for name, given in (info.parameters | spec.parameters).items()
    }
    start = np.zeros(info.state_size) if info.initial_state is None else info.initial_state
    rows = min(2, info.max_batch or 2)
    states = np.tile(start, (rows, 1)) if info.restarts else OWN_START
    low, high = validate_job(info, spec, checking=True)[0].box
    inputs = (low + np.outer([0.75, 0.625], high - low))[:rows]
    if info.steady:
        states, inputs, rows = NO_ROW, NO_ROW, 1

    def ask(served: SolverInfo, states: Floats, inputs: Matrix) -> Matrix:
        method = info.methods[0]
        return Retries().whole(lambda: worker.call(method, served, states, inputs, values), None)[:]

    def again() -> Matrix:
        if not info.restarts:
            return ask(info, states, inputs)
        queries = zip(states[:, None], inputs[:, None], strict=True)
        return np.vstack([ask(info, *query) for query in queries])

    in_json = ask(info.model_copy(update={"binary": False}), states, inputs)
    # A vectorised solver treats a batch in another order, which a stiff system magnifies.
    if repeatable and not repeats(again, in_json, digits=1e3, share=5e-10):
        detail = (
            "Rows of one JSON request give other answers than the same rows sent alone."
            if info.restarts
            else f"A {info.methods[0]} in JSON gives other answers than the same one again."
        )
        return Finding("protocol", False, detail, REMEDY), 2 * rows
    formats = "JSON and binary" if info.binary else "JSON"
    sizes = f"{info.state_size:,} states and {info.input_size} input(s)"
    return Finding("protocol", True, f"{info.name!r} answers in {formats}, with {sizes}."), 2 * rows
