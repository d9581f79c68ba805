"""The arithmetic of learning: the fit against opinf, and streaming POD against pyMOR."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.table import Row, seconds
from romcert.files.snapshots import open_snapshots
from romcert.learning.bases import StreamingPod
from romcert.learning.polynomial import terms
from romcert.learning.polynomial.lattice import Lattice
from romcert.learning.polynomial.recordings import Recording

ENTRIES, RANK, GIGABYTES = 100_000, 20, 10


def fit():
    import opinf

    rng, families = np.random.default_rng(0), terms.closed([(3, 0), (0, 1)])
    answers, states, inputs = (
        rng.standard_normal(shape) for shape in [(456, 12), (12, 20_001), (1, 20_000)]
    )

    def ours():
        return Lattice.around(
            terms.monomials(families, 12, 1), np.zeros(13), np.ones(13)
        ).interpolate(answers)

    theirs = seconds(lambda: opinf.models.DiscreteModel("cAHGB").fit(states, inputs=inputs), 2)
    own = seconds(ours, 10)
    return Row(
        "Fit, given the answers, cubic, n = 12",
        theirs / own,
        "× opinf",
        50,
        detail=f"{1e3 * own:.1f} ms",
    )


def write_snapshots(path):
    """Sixty modes whose sizes fall by 0.7 each, mixed anew at every step."""
    rng, rows = np.random.default_rng(0), GIGABYTES * 10**9 // (8 * ENTRIES)
    modes = np.linalg.qr(rng.standard_normal((ENTRIES, 60)))[0].T * 0.7 ** np.arange(60)[:, None]
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (rows, ENTRIES)}
        )
        for _ in range(rows // 100):
            (rng.standard_normal((100, 60)) @ modes).tofile(stream)
    return rng.standard_normal((200, 60)) @ modes


def chunks(path):
    return Recording(open_snapshots(path), None, {}, slice(None)).chunks()


def our_pod(path):
    pod = StreamingPod(ENTRIES, RANK + 10)
    for chunk in chunks(path):
        pod.add(chunk)
    return pod.modes[:RANK]


def pymor_pod(path):
    from pymor.algorithms.hapod import inc_hapod
    from pymor.core.logger import set_log_levels
    from pymor.vectorarrays.numpy import NumpyVectorSpace

    set_log_levels({"pymor": "ERROR"})
    steps = -(-len(open_snapshots(path)) // len(next(chunks(path))))
    arrays = (NumpyVectorSpace(ENTRIES).from_numpy(chunk.T) for chunk in chunks(path))
    return inc_hapod(steps, arrays, 1.5 * 0.7**RANK, 0.9)[0].to_numpy().T[:RANK]


def timed(work, path):
    started = time.perf_counter()
    modes = work(path)
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    )
    return modes, time.perf_counter() - started, int(peak.split()[1]) / 1e6


def streaming_pod():
    with tempfile.TemporaryDirectory() as folder:
        fresh, results = write_snapshots(path := Path(folder, "states.npy")), []
        for work in (our_pod, pymor_pod):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                modes, *costs = process.submit(timed, work, path).result()
            results.append(
                (np.linalg.norm(fresh - fresh @ modes.T @ modes) / np.linalg.norm(fresh), *costs)
            )
    (error, own, memory), (their_error, theirs, _) = results
    detail = f"{own:.0f} s; error {error:.2e} against {their_error:.2e}"
    yield Row(f"Streaming POD of {GIGABYTES} GB", theirs / own, "× pyMOR's HAPOD", 1, detail=detail)
    yield Row("Its memory", memory, "GB", at_most=2)


def measure():
    yield fit()
    yield from streaming_pod()
