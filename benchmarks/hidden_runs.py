"""The same ordinary solvers as `hidden`, known only by whole runs: multistep, and rounded.

`python -m benchmarks.hidden_runs FIRST COUNT` judges these seeds in one process. With a last word
`slow`, each job gets only the few test runs that a slow solver gets.
"""

import sys
from dataclasses import dataclass, replace
from itertools import accumulate
from unittest.mock import patch

import numpy as np

import romcert
from benchmarks import hidden
from benchmarks.campaign import printed
from benchmarks.networks import random_network
from benchmarks.subjects import Subject, subject_of
from benchmarks.table import Row


@dataclass(frozen=True, eq=False)
class RunSubject(Subject):
    def truth(self, inputs, start=None):
        return self.solver.run(inputs, {})


def run_subject_of(seed):
    """A third each are one-step, two-step and three-step schemes. Half of them round."""
    subject, rng = subject_of(seed), np.random.default_rng([seed, 2])
    feature, start = subject.feature, subject.start
    depth, digits = rng.integers(3), rng.choice([0, 0, 0, 6, 7, 9]) or None
    restarts_from_print = rng.random() < 0.3

    def multistep(inputs):
        """Each step starts from a blend of the latest states, once it has them all."""
        states = [start]
        for row in inputs:
            blend = states[-1]
            if depth and len(states) > depth:
                blend = blend + 0.15 * (states[-1 - depth] - blend) / depth
            state = feature.step(blend, row)
            states.append(printed(state, digits) if restarts_from_print else state)
        return np.array(states)

    def run(inputs):
        states = subject.truth(inputs) if feature.rollout else multistep(inputs)
        return np.vstack([start, printed(states[1:], digits)])

    sizes = {"state_size": len(start), "input_size": subject.solver.info.input_size, "dt": 1.0}
    options = {name: value for name, value in subject.options.items() if name != "initial_state"}
    solver = romcert.RunSolver(run, **sizes)
    return RunSubject(**vars(replace(subject, solver=solver, options=options)))


def judge(seed):
    return hidden.judge(seed, run_subject_of)


def as_slow():
    return patch("romcert.learning.responses.trials.QUICK", 0)


def judge_as_slow(seed):
    with as_slow():
        return judge(seed)


def escapes(seed):
    """The simulations of a slow linear solver's job, and the chances that they would have missed
    a limit on an entry, and a contact, placed as `features` places them."""
    net, runs = random_network(np.random.default_rng(seed), stiffest=10), []

    def run(inputs):
        runs.append(np.array([*accumulate(inputs, net.step, initial=net.start)]))
        return runs[-1]

    def chance(gauges):
        gauges = np.vstack([gauges, -gauges])
        reach = net.reach(gauges, net.input_range)
        moving = reach >= 0.03 * reach.max()
        seen = ((felt - net.start) @ gauges[moving].T).max(axis=0) / reach[moving]
        return ((0.99 - seen) / 0.96).clip(0, 1).mean()

    solver = romcert.RunSolver(run, state_size=net.size, input_size=net.inputs, dt=1.0)
    with as_slow():
        romcert.learn(solver, horizon=net.horizon, input_range=net.input_range.T.tolist())
    felt = np.vstack([each[:-1] for each in runs])  # a run's last state acts on no step
    entries, (first, second) = np.eye(net.size), np.triu_indices(net.size, 1)
    return len(felt) / net.horizon, chance(entries), chance(entries[first] - entries[second])


def measure(systems=10_000, first_seed=0):
    yield from hidden.measure(systems, first_seed, judge)
    for row in hidden.measure(systems, first_seed, judge_as_slow):
        yield replace(row, work=f"As a slow solver: {row.work}")
    cost, *chances = np.mean([escapes(first_seed + each) for each in range(200)], axis=0)
    for name, chance in zip(("limit on an entry", "contact"), chances, strict=True):
        yield Row(f"A {name} escapes", 100 * chance, "%", detail=f"from {cost:.1f} simulations")


if __name__ == "__main__":
    hidden.main(*map(int, sys.argv[1:3]), judge_as_slow if "slow" in sys.argv else judge)
