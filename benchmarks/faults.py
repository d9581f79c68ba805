"""Run jobs while runners, workers, the coordinator and Redis are killed, or meet worse."""

import random
import signal
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import psutil

import romcert
from benchmarks.table import Row
from romcert_client import Client
from tests.support.disks import fill, small_disk
from tests.support.processes import TOKEN, Lab, until
from tests.support.rod import INPUT, calls, flip, rod

RECHECKS = 5
WITNESSES = 2
IN_FLIGHT = 0.6
"""A batch runs on for up to half a second after its caller is killed."""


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
        while _is_busy(client):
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
    difference = _difference(models, reference)
    resumes = [handle.attempts - 1 for handle in handles]
    allowance = [
        RECHECKS * count + _comparisons(handle, kills)
        for count, handle in zip(resumes, handles, strict=True)
    ]
    return Outcome(
        len(kills), sum(resumes), difference, *_repeats(log, reference, kills, allowance, seconds)
    )


def _difference(models, log):
    wanted = [romcert.learn(rod(log=log), **options(job)) for job in range(len(models))]
    pairs = zip(models, wanted, strict=True)
    return max(
        np.abs(a.predict(INPUT).states() - b.predict(INPUT).states()).max() for a, b in pairs
    )


def _comparisons(job, kills):
    """Asked of a replica when it joins an attempt or comes back, and once at the job's end."""
    during = sum(job.started.timestamp() <= kill <= job.finished.timestamp() for kill in kills)
    return WITNESSES * (job.attempts + during + 1)


def _job_clocks(log, seconds):
    """For each job, the time for which the solver had worked on it at any moment of its life.

    A busy machine stretches the wall time between an answer and a kill, but not this.
    """
    moments = defaultdict(list)
    for when, job, _ in sorted(calls(log)):
        moments[job].append(when)

    def clock(ends):
        ends = [ends[0] - IN_FLIGHT, *ends]
        worked = np.diff(ends, prepend=ends[0]).clip(max=seconds).cumsum()
        return partial(np.interp, xp=ends, fp=worked, left=-np.inf, right=np.inf)

    return {job: clock(ends) for job, ends in moments.items()}


def _repeats(log, reference, kills, allowance, seconds):
    times, needed, far = defaultdict(list), defaultdict(int), defaultdict(int)
    clocks = _job_clocks(log, seconds)
    for _, *query in calls(reference):
        needed[tuple(query)] += 1
    for when, *query in calls(log):
        times[tuple(query)].append(when)
    repeated = 0
    for (job, query), asked in times.items():
        extra = max(0, len(asked) - needed[job, query])
        after = np.subtract.outer(clocks[job](asked[:-1] or asked), clocks[job](kills))
        near = int(((after >= -1) & (after <= IN_FLIGHT)).any(axis=1).sum())
        repeated, far[job] = repeated + extra, far[job] + max(0, extra - near)
    return repeated, sum(max(0, count - allowance[job]) for job, count in far.items())


def mishaps(lab, jobs, calm=300, seed=0):
    """Kills, pauses, hung calls and a full disk, one every `calm` calls, while 5% of all fail.

    Nobody steps in, except to retry the jobs that the full disk has failed.
    Return the faults by kind, the difference, and the calls per call of an undisturbed run.
    """
    log, switch, rng = lab.folder / "calls", lab.folder / "switch", random.Random(seed)
    flip(switch, "1")
    workers = [
        lab.rod(seconds=0.01, log=log, switch=switch, flaky=0.05, concurrency=4) for _ in range(2)
    ]
    redis, url = lab.redis()
    env = {"ROMCERT_LEASE": "4", "ROMCERT_WORKER_PATIENCE": "30", "ROMCERT_REDIS_URL": url}
    with small_disk(lab.folder / "disk", 128) as disk:
        server = lab.coordinator(disk / "data", **env)
        runners = [lab.runner(server.url, ROMCERT_SLOTS="2", **env) for _ in range(2)]
        with Client(server.url, token=TOKEN) as client:
            solver, met, faults = client.add_solver([each.url for each in workers]), Counter(), []
            handles = [client.learn(solver, **options(job)) for job in range(jobs)]
            kinds = [
                (fault.__name__, partial(fault, group, rng))
                for fault in (kill, pause)
                for group in (workers, runners, [server], [redis])
            ]
            kinds += [("hung call", partial(hang, switch, client, handles))] * 2
            kinds += [("full disk", partial(overflow, disk, client))]
            while _goes_on(client, log, len(calls(log)) + calm):
                faults = faults or rng.sample(kinds, len(kinds))
                name, fault = faults.pop()
                met[name] += fault()
            models = [handle.wait() for handle in handles]
    difference = _difference(models, reference := lab.folder / "undisturbed")
    return met, difference, len(calls(log)) / len(calls(reference))


def _is_busy(client):
    return any(not job.done for job in client.jobs())


def _goes_on(client, log, count):
    """Wait for so many calls, or for the end."""
    while True:
        busy = _is_busy(client)
        full = [
            job.retry() for job in client.jobs(state="failed") if job.error.title == "StorageFull"
        ]
        if not (busy or full):
            return False
        if len(calls(log)) >= count:
            return True
        time.sleep(0.5)


def kill(group, rng):
    (victim := rng.choice(group)).kill()
    victim.start().wait()
    return True


def pause(group, rng):
    """With its children, and often for longer than the lease."""
    victim = psutil.Process(rng.choice(group).popen.pid)
    family = [victim, *victim.children(recursive=True)]
    for sent, seconds in (signal.SIGSTOP, rng.uniform(2, 8)), (signal.SIGCONT, 0):
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(sent)
        time.sleep(seconds)
    return True


def hang(switch, client, handles):
    """No other fault comes until the job has ended, so that none can free the call."""
    (stalled := switch.with_suffix(".stalled")).unlink(missing_ok=True)
    flip(switch, "stall for 1e6")
    until(lambda: (stalled.exists() and stalled.read_text()) or not _is_busy(client), 300)
    return stalled.exists() and handles[int(stalled.read_text())].finish(300).done


def overflow(disk, client):
    filler = fill(disk)
    until(lambda: client.jobs(state="failed") or not _is_busy(client), 300)
    filler.unlink()
    return bool(client.jobs(state="failed"))


def measure():
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        found = campaign(lab, 100, with_redis=True)
    detail = (
        f"100 jobs finished through {found.kills} kills and {found.resumes} resumes; models differ "
        f"by {found.difference:.0e}; {found.repeated} calls were repeated, re-checks included"
    )
    yield Row("Fault campaign", found.unexplained, "calls lost", at_most=0, detail=detail)
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        met, difference, cost = mishaps(lab, 100)
    faults = ", ".join(f"{name}: {count}" for name, count in sorted(met.items()))
    detail = f"100 jobs finished, at {cost:.2f} × the calls, while 5% of all failed ({faults})"
    yield Row("Campaign of slow faults", difference, "off the model", at_most=1e-10, detail=detail)
