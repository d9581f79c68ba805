"""Run jobs while runners, workers, the coordinator and Redis are killed at random."""

import random
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

import romcert
from benchmarks.table import Row
from romcert_client import Client
from tests.support.processes import TOKEN, Lab
from tests.support.rod import INPUT, calls, rod

RECHECKS = 5
WITNESSES = 2


@dataclass(frozen=True)
class Outcome:
    kills: int
    resumes: int
    difference: float
    """The largest, between a model's states and those of the undisturbed model."""
    repeated: int
    unexplained: int
    """Repeated calls that were neither near a kill nor within the allowance for re-checks."""


def options(job):
    """The parameter only labels the job's calls in the workers' log.

    One job in twenty also tests that its solver is linear, which takes several times the steps.
    """
    given = {"inputs": [INPUT * (1 + job / 100)], "rank": 4, "affine": job % 20 != 19}
    return given | {"seed": job, "parameters": {"job": job}}


def campaign(lab, jobs, with_redis, seconds=0.04, pause=4.0, seed=0):
    log, rng, env = lab.folder / "calls", random.Random(seed), {"ROMCERT_LEASE": "4"}
    victims = [workers := [lab.rod(seconds=seconds, log=log, concurrency=4) for _ in range(2)]]
    if with_redis:
        redis, env["ROMCERT_REDIS_URL"] = lab.redis()
        victims.append([redis])
    victims.append([server := lab.coordinator(**env)])
    if with_redis:
        victims.append([lab.runner(server.url, ROMCERT_SLOTS="2", **env) for _ in range(2)])

    with Client(server.url, token=TOKEN) as client:
        solver, kills = client.add_solver([each.url for each in workers]), []
        handles = [client.learn(solver, **options(job)) for job in range(jobs)]
        while client.jobs(state="queued") or client.jobs(state="running"):
            if not len(kills) % len(victims):
                rng.shuffle(victims)  # each kind in turn, so that a short campaign meets them all
            seen = len(calls(log))
            while len(calls(log)) == seen and client.jobs(state="running"):
                time.sleep(0.1)
            time.sleep(rng.uniform(0.3, 1) * pause)
            (victim := rng.choice(victims[len(kills) % len(victims)])).kill()
            kills.append(time.time())
            victim.start().wait()
        models = [handle.wait() for handle in handles]

    reference = lab.folder / "undisturbed"
    wanted = [romcert.learn(rod(log=reference), **options(job)) for job in range(jobs)]
    pairs = zip(models, wanted, strict=True)
    difference = max(
        np.abs(a.predict(INPUT).states() - b.predict(INPUT).states()).max() for a, b in pairs
    )
    resumes = [handle.attempts - 1 for handle in handles]
    allowance = [
        RECHECKS * count + _comparisons(handle, kills)
        for count, handle in zip(resumes, handles, strict=True)
    ]
    return Outcome(
        len(kills), sum(resumes), difference, *_repeats(log, reference, kills, allowance)
    )


def _comparisons(job, kills):
    """Asked of a replica when it joins an attempt or comes back, and once at the job's end."""
    during = sum(job.started.timestamp() <= kill <= job.finished.timestamp() for kill in kills)
    return WITNESSES * (job.attempts + during + 1)


def _repeats(log, reference, kills, allowance):
    times, needed, far = defaultdict(list), defaultdict(int), defaultdict(int)
    for _, *query in calls(reference):
        needed[tuple(query)] += 1
    for when, *query in calls(log):
        times[tuple(query)].append(when)
    repeated = 0
    for (job, query), asked in times.items():
        extra = max(0, len(asked) - needed[job, query])
        # A batch in flight runs on for up to half a second after its caller is killed.
        near = sum(
            any(kill - 1 <= when <= kill + 0.6 for kill in kills) for when in asked[:-1] or asked
        )
        repeated, far[job] = repeated + extra, far[job] + max(0, extra - near)
    return repeated, sum(max(0, count - allowance[job]) for job, count in far.items())


def measure():
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        found = campaign(lab, 100, with_redis=True)
    detail = (
        f"100 jobs finished through {found.kills} kills and {found.resumes} resumes; models differ "
        f"by {found.difference:.0e}; {found.repeated} calls were repeated, re-checks included"
    )
    yield Row("Fault campaign", found.unexplained, "calls lost", at_most=0, detail=detail)
