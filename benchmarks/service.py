"""What the service adds to a job, how it spreads one, and how it answers under load."""

import asyncio
import random
import tempfile
import time
from functools import partial

import httpx
import numpy as np

from benchmarks.solvers import paced
from benchmarks.table import Row, seconds
from romcert_client import Client
from tests.support.checks import trajectory
from tests.support.processes import ROOT, TOKEN, Lab
from tests.support.rod import INPUT, rod

CLIENTS, POLL_SECONDS = 50, 0.5


def overhead(lab, client, cubic=0.0):
    """The best of three jobs, each on a new worker, against the same solver called in process."""
    inputs = np.sin(np.outer(np.arange(500) / 100, np.arange(1, 6)))
    alone = paced(0.01, cubic)
    states = np.zeros((50, alone.info.state_size))
    own, times = seconds(lambda: alone.step(states, inputs[:50])) / 50, []
    for _ in range(3):
        worker = lab.made_by(f"{ROOT}/benchmarks/solvers.py:paced", seconds=0.01, cubic=cubic)
        client.check(solver := client.add_solver(worker.url))
        started = time.perf_counter()
        model = client.learn(solver, inputs=[inputs], rank=12, affine=not cubic).wait()
        times.append(time.perf_counter() - started)
    steps = model.provenance["steps"]
    work = f"{'A cubic' if cubic else 'An affine'} job at 10 ms a step, N = 10,000"
    detail = f"{steps:,} steps of {1e3 * own:.1f} ms; the worst is {max(times) / (own * steps):.2f}"
    yield Row(work, min(times) / (own * steps), "× the solver's time", at_most=1.25, detail=detail)


def replicas(lab, client):
    """The snapshots are given, since one run cannot be shared."""
    urls = [each.url for each in [lab.rod(seconds=0.2, cubic=0.05) for _ in range(16)]]
    given = {"inputs": [INPUT], "snapshots": [trajectory(rod(cubic=0.05), INPUT)]}
    signals = [INPUT[:20] * size for size in np.linspace(0.5, 1, 32)]

    def duration(stage, urls, **options):
        times = []
        job = client.learn(client.add_solver(urls), **given, **options)
        job.wait(progress=lambda now: now.stage == stage and times.append(time.perf_counter()))
        return times[-1] - times[0]

    for stage, options, target in (
        ("sampling", {"rank": 20}, 14),
        ("calibrating", {"rank": 2, "calibration": signals}, None),
    ):
        many, one = (duration(stage, some, **options) for some in (urls, urls[:1]))
        work = f"{stage.capitalize()} with 16 replicas, at 200 ms a step"
        yield Row(work, one / many, "× one", target)


def load(lab, client):
    solver = client.add_solver(lab.rod(seconds=0.05).url)
    ids = [client.learn(solver, inputs=[INPUT], rank=3).cancel().id]

    async def poll(http, duration, times):
        end = time.monotonic() + duration
        while time.monotonic() < end:
            await asyncio.sleep(random.expovariate(1 / POLL_SECONDS))
            started = time.perf_counter()
            (await http.get(f"/v1/jobs/{random.choice(ids)}")).raise_for_status()
            times.append(time.perf_counter() - started)

    async def latencies(clients):
        options = {
            "base_url": client.transport.url,
            "headers": {"Authorization": f"Bearer {TOKEN}"},
        }
        times, pool = [], [httpx.AsyncClient(verify=False, **options) for _ in range(clients)]
        await asyncio.gather(*(poll(http, 15, times) for http in pool))
        return np.quantile(times, [0.5, 0.95])

    idle = asyncio.run(latencies(1))
    ids += [client.learn(solver, inputs=[INPUT], rank=3, seed=seed).id for seed in range(215)]
    busy = asyncio.run(latencies(CLIENTS))
    assert len(client.jobs(state="queued")) >= 200
    detail = f"the 95th percentile, against the idle median; the median is {busy[0] / idle[0]:.1f}"
    yield Row(
        "Status with 50 clients and 200 queued jobs",
        busy[1] / idle[0],
        "× idle latency",
        at_most=5,
        detail=detail,
    )


def measure(parts=None):
    for part in parts or (overhead, partial(overhead, cubic=1.0), replicas, load):
        with (
            tempfile.TemporaryDirectory() as folder,
            Lab(folder) as lab,
            Client(lab.coordinator().url, token=TOKEN) as client,
        ):
            yield from part(lab, client)
