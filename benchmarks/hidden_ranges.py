"""The ordinary solvers of `hidden`, with one to four parameters: is a bound over a range false?

`python -m benchmarks.hidden_ranges FIRST COUNT` judges these seeds in one process, and names each
failure. A feature stays where it is as the parameters change, so only some values may reach it.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import romcert
from benchmarks.campaign import printed
from benchmarks.features import FEATURES, control
from benchmarks.networks import Network, log_uniform, random_network
from benchmarks.subjects import Subject, trials
from benchmarks.table import Row

# A schedule that a state or an input carries does not depend on parameters, and `hidden` has it.
HIDDEN = [name for name in FEATURES if not name.startswith("schedule by") and name != "control"]
ROTA = (*HIDDEN, *["control"] * 6)
ACCESS = ("steps", "runs", "slow runs")
DRAWS = 12


@dataclass(frozen=True, eq=False)
class Member(Network):
    """A network whose features are placed within the reach of its whole family."""

    family: tuple[Network, ...] = ()

    def reach(self, gauges, input_range):
        key = gauges.tobytes(), np.array(input_range).tobytes()
        known = vars(self.family[0]).setdefault("reaches", {})
        if key not in known:
            known[key] = np.max([each.reach(gauges, input_range) for each in self.family], axis=0)
        return known[key]


def variation(net, rng):
    """What one parameter scales: some links, the losses, some capacities, or a heater."""
    some = rng.random(net.size) < rng.choice([0.4, 1])
    some[rng.integers(net.size)] = True
    losses = net.matrix.sum(axis=1) - net.capacity
    links = np.outer(some, some) * (net.matrix - np.diag(net.matrix.diagonal()))
    heat, heater = net.capacity * some, np.arange(net.inputs) == rng.integers(net.inputs)
    return (
        {"matrix": links - np.diag(links.sum(axis=1))},
        {"matrix": np.diag(losses), "supply": net.supply},
        {"matrix": np.diag(heat), "capacity": heat},
        {"heaters": net.heaters * heater},
    )


class Case:
    """One seed's solver, and the job that a user would write for it."""

    def __init__(self, seed):
        rng = np.random.default_rng([seed, 3])
        self.seed, self.feature = seed, ROTA[seed % len(ROTA)]
        self.make, stiffest = FEATURES[self.feature]
        self.net = random_network(rng, stiffest)
        count = rng.choice([1, 2, 3, 4], p=[0.5, 0.3, 0.12, 0.08])
        kinds = variation(self.net, rng)
        self.changes = {f"p{index}": kinds[index] for index in sorted(rng.permutation(4)[:count])}
        spans = log_uniform(rng, 1.3, 1 + 100 / count**3, count) ** 0.5
        self.ranges = {
            name: (1 / each, each) for name, each in zip(self.changes, spans, strict=True)
        }
        self.corners = [
            dict(zip(self.ranges, each, strict=True)) for each in product(*self.ranges.values())
        ]
        self.family = tuple(Network(**self._arrays(each)) for each in self.corners)
        # A third of the features exist only in a part of the first parameter's range.
        self.window = (0, np.inf)
        if self.feature != "control" and rng.random() < 1 / 3:
            self.window = spans[0] ** (
                rng.uniform(-1, 1) + np.array([-1, 1]) * rng.uniform(0.1, 0.6)
            )
        self.access, self.digits = ACCESS[rng.integers(3)], rng.choice([0, 0, 0, 6, 7]) or None
        self.restarts_from_print = self.access == "steps" or rng.random() < 0.3
        self.multistep = self.access != "steps" and rng.random() < 0.25
        probes = (
            np.eye(self.net.size)[rng.integers(self.net.size)],
            np.ones(self.net.size) / self.net.size,
        )
        self.options = {
            "horizon": self.net.horizon,
            "input_range": self.net.input_range.T,
            "parameters": self.ranges,
            "outputs": np.array(probes),
            "seed": seed,
        }
        self.at = lru_cache(64)(self._at)

    def _arrays(self, values):
        arrays = {name: getattr(self.net, name) for name in Network.__dataclass_fields__}
        for name, value in values.items():
            arrays |= {
                key: arrays[key] + (value - 1) * by for key, by in self.changes[name].items()
            }
        return arrays

    def _at(self, **values):
        net = Member(**self._arrays(values), family=self.family)
        low, high = self.window
        make = self.make if low <= values[min(values)] <= high else control
        return net, make(net, np.random.default_rng([self.seed, 4]))

    def run(self, inputs, **values):
        feature, states = self.at(**values)[1], [self.net.start]
        if feature.rollout:
            return np.vstack([states, printed(feature.rollout(states[0], inputs), self.digits)])
        for row in inputs:
            if self.multistep and len(states) > 1:  # as BDF2, which starts with a plain step
                ahead = states[-1] + (states[-1] - states[-2]) / 3
                state = ahead + 2 / 3 * (feature.step(ahead, row) - ahead)
            else:
                state = feature.step(states[-1], row)
            states.append(printed(state, self.digits) if self.restarts_from_print else state)
        return np.vstack([states[0], printed(np.array(states[1:]), self.digits)])

    @property
    def solver(self):
        sizes = {"state_size": self.net.size, "input_size": self.net.inputs, "dt": 1.0}
        if self.access != "steps" or self.feature == "schedule in the rollout":
            return romcert.RunSolver(self.run, **sizes)
        return romcert.FunctionSolver(
            lambda x, u, **values: printed(self.at(**values)[1].step(x, u), self.digits),
            initial_state=self.net.start,
            **sizes,
        )

    def learn(self):
        seconds = float(self.access == "slow runs")
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # of a shortfall
            patch("romcert.learning.oracle.Oracle.timed", return_value=seconds),
        ):
            return romcert.learn(self.solver, route="parametric", **self.options)

    def errors(self, model, inputs, values):
        """Of the states, and the largest ratio of an error to its bound."""
        truth, run = self.run(inputs, **values), model.predict(inputs, parameters=values)
        errors = truth - run.states()
        sizes = np.column_stack(
            [np.linalg.norm(errors, axis=1), np.abs(errors @ self.options["outputs"].T)]
        )
        return errors, (
            sizes / (np.column_stack([run.error_bound, run.output_bound]) + 1e-300)
        ).max()

    def signals(self, model, values, rng):
        """Those of `hidden`, and the two under which an output's last error is largest."""
        (net, feature), box = self.at(**values), self.net.input_range
        held = np.tile(box[0], (net.horizon, 1))
        subject = Subject(net, feature, None, net.start, {"inputs": [held]})
        for trial in trials(subject, box, rng):
            if trial.name not in ("training", "hot start", "past the horizon"):
                yield trial.name, trial.inputs
        pulses = [
            held + np.outer(np.arange(net.horizon) == 1, each) for each in np.diag(box[1] - box[0])
        ]
        rest, *pulsed = (self.errors(model, each.clip(*box), values)[0] for each in (held, *pulses))
        pushes = np.roll(
            (np.array(pulsed) - rest)[:, :0:-1] @ self.options["outputs"][0], 1, axis=1
        ).T
        yield from (
            ("hardest for the error", np.where(side * pushes > 0, *box)) for side in (1, -1)
        )

    def worst(self, model, values, rng):
        """The largest error ÷ bound at these values, and its signal's name."""
        signals = self.signals(model, values, rng)
        return max((self.errors(model, inputs, values)[1], name) for name, inputs in signals)


@dataclass
class Verdict:
    seed: int
    feature: str
    access: str
    certified: bool = False
    refusal: str | None = None
    corners: list[tuple[float, str]] = field(default_factory=list)
    inside: list[tuple[float, str]] = field(default_factory=list)
    """Where the bound is false: by what factor, and under which signal."""
    crash: str | None = None

    @property
    def lost_control(self):
        return self.feature == "control" and not self.certified


def judge(seed):
    case, rng = Case(seed), np.random.default_rng([seed, 5])
    verdict = Verdict(seed, case.feature, case.access)
    try:
        model = case.learn()
    except (romcert.InvalidInput, romcert.OutOfReach, romcert.UnfitSolver) as refusal:
        return replace(verdict, refusal=str(refusal))
    except Exception as error:
        return replace(verdict, crash=repr(error))
    draws = [
        {each.name: each.value(rng.uniform(-1, 1)) for each in model.dynamics.parameters}
        for _ in range(DRAWS)
    ]
    corners, inside = (
        [found for values in some if not (found := case.worst(model, values, rng))[0] <= 1]
        for some in (case.corners, draws)
    )
    return replace(verdict, certified=True, corners=corners, inside=inside)


def rows(verdicts):
    for access in ACCESS:
        some = [each for each in verdicts if each.access == access]
        certified = [each for each in some if each.certified]
        detail = f"of {len(some):,} from seed {verdicts[0].seed:,}; {len(certified):,} certified"
        false = sum(bool(each.corners) for each in certified)
        yield Row(
            f"Ranges by {access}: false at a corner", false, "solvers", at_most=0, detail=detail
        )
        share = 100 * sum(len(each.inside) for each in certified) / (DRAWS * len(certified) or 1)
        yield Row(f"Ranges by {access}: false inside", share, "% of values", at_most=5)
    controls = sum(each.feature == "control" for each in verdicts)
    lost = sum(each.lost_control for each in verdicts)
    yield Row(
        "Ranges: linear control without this bound", lost, "solvers", detail=f"of {controls:,}"
    )
    yield Row(
        "Ranges: unexpected exception", sum(bool(v.crash) for v in verdicts), "solvers", at_most=0
    )


def measure(systems=2000, first_seed=0):
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        yield from rows(list(pool.map(judge, range(first_seed, first_seed + systems), chunksize=5)))


def main(first_seed, systems):
    verdicts = []
    with threadpool_limits(1):
        for verdict in map(judge, range(first_seed, first_seed + systems)):
            verdicts.append(verdict)
            if verdict.corners or verdict.inside or verdict.crash or verdict.lost_control:
                print(verdict, flush=True)
    print(*rows(verdicts), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
