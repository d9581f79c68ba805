"""One seed's solver, the job that a user would write for it, and the runs that test its model."""

from dataclasses import dataclass

import numpy as np

import romcert
from benchmarks.features import FEATURES, Feature
from benchmarks.networks import Network, log_uniform, random_network

# Named twice: the control, so that one solver in nine is linear, and the five kinds of hot start.
ROTA = (*FEATURES, "control", "hot start")


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    inputs: np.ndarray
    start: np.ndarray | None = None
    """None is the start that the model was learned for."""


@dataclass(frozen=True, eq=False)
class Subject:
    net: Network
    feature: Feature
    solver: romcert.FunctionSolver
    start: np.ndarray
    options: dict

    def truth(self, inputs, start=None):
        """The solver's own states, (K + 1, N)."""
        start = self.start if start is None else start
        return np.vstack([start, _rollout(self.feature)(start, inputs)])


def kind_of(seed):
    return ROTA[seed % len(ROTA)]


def subject_of(seed):
    rng = np.random.default_rng(seed)
    make, stiffest = FEATURES[kind_of(seed)]
    net = random_network(rng, stiffest)
    feature = make(net, rng)
    start = np.append(net.start, 0.0) if feature.clock == "state" else net.start
    options = _options(net, feature, len(start), rng) | {"seed": seed}
    declares_start = start.any() and rng.random() < 0.5
    if start.any() and not declares_start:
        options["initial_state"] = start
    solver = romcert.FunctionSolver(
        feature.step,
        state_size=len(start),
        input_size=options["inputs"][0].shape[1],
        dt=1.0,
        rollout=_rollout(feature) if feature.rollout or rng.random() < 0.4 else None,
        batched=feature.batched,
        initial_state=start if declares_start else None,
    )
    return Subject(net, feature, solver, start, options)


def _rollout(feature):
    return feature.rollout or (
        lambda x, inputs: np.array([x := feature.step(x, u) for u in inputs])
    )


def _options(net, feature, size, rng):
    states_range = rng.random() < 0.4
    # Without a stated range, the training covers most of it, or the feature would be out of scope.
    share = min(1, rng.uniform(0.2 if states_range else 0.7, 1.3))
    shares = rng.uniform(0, 1 - share) + share * _training_shape(net.horizon, net.inputs, rng)
    training, input_range = _within(net.input_range, shares), net.input_range.T.tolist()
    if feature.clock == "input":
        training = np.column_stack([training, np.arange(net.horizon)])
        input_range.append([0, net.horizon - 1])
    options = {"inputs": [training]}
    if states_range:
        options["input_range"] = input_range
    if rng.random() < 0.3:
        options["rank"] = int(rng.integers(2, min(size, 10) + 1))
    if rng.random() < 0.4:
        options["outputs"] = np.vstack([np.eye(size)[rng.integers(net.size)], np.ones(size) / size])
    return options


def _training_shape(steps, inputs, rng):
    """Waves, on-off switching or ramps, each from 0 to 1."""
    cycles = np.linspace(0, rng.uniform(1, 5, inputs), steps)
    shapes = (0.5 - 0.5 * np.cos(2 * np.pi * cycles), cycles % 1 > 0.4, cycles % 1)
    return shapes[rng.choice(3, p=[0.6, 0.2, 0.2])]


def _within(box, shares):
    return np.clip(box[0] + (box[1] - box[0]) * shares, *box)


def trials(subject, scope, rng):
    """The training run, and runs whose inputs stay in the `scope`, (2, p)."""
    net, feature = subject.net, subject.feature
    box, shape = scope[:, : net.inputs], (net.horizon, net.inputs)
    time = np.arange(net.horizon)[:, None]
    hardest = net.hardest(feature.gauge, box)
    idle = np.clip(0, *box)
    signals = {
        "held low": _within(box, np.zeros(shape)),
        "held high": _within(box, np.ones(shape)),
        "pulses": _within(box, time // rng.integers(1, 30, net.inputs) % 2),
        "ramps": _within(box, np.abs(rng.integers(2, size=net.inputs) - time / net.horizon)),
        "noise": _within(box, rng.random(shape)),
        "tiny": idle + log_uniform(rng, 1e-7, 1e-2) * (_within(box, rng.random(shape)) - idle),
        "hardest": hardest,
        "held inside": _held_inside(subject, box, hardest[-1], rng),
    }

    def trial(name, signal, start=None):
        if feature.clock == "input":
            clock = np.arange(len(signal))
            held = np.full(len(signal), feature.band[1])
            signal = np.column_stack([signal, held if name == "held inside" else clock])
        return Trial(name, np.clip(signal, *scope), start)

    yield Trial("training", subject.options["inputs"][0])
    yield from (trial(name, signal) for name, signal in signals.items())
    yield trial("hot start", signals[rng.choice(["hardest", "noise"])], _hot(subject, rng))
    yield trial("past the horizon", np.tile(hardest[-1], (4 * net.horizon, 1)))


def _held_inside(subject, box, corner, rng):
    """A constant input in the feature's band, or one that ends the run at the feature's level."""
    net, feature = subject.net, subject.feature
    held = _within(box, rng.random(net.inputs))
    if feature.band and feature.clock is None:
        held[feature.band[0]] = feature.band[1]
    if feature.level:
        gains = net.impulses(feature.gauge)[:-2].sum(axis=0)
        opposite = box.sum(axis=0) - corner
        share = np.interp(feature.level, np.sort([gains @ opposite, gains @ corner]), [0, 1])
        held = opposite + share * (corner - opposite)
    return np.tile(held, (net.horizon, 1))


def _hot(subject, rng):
    """A start at or past the feature's level: at its node alone, all over, or as if preheated."""
    net, gauge = subject.net, subject.feature.gauge
    preheated = np.linalg.solve(np.eye(net.size) - net.A, net.inverse @ gauge)
    uniform = np.full(net.size, gauge.sum()) if gauge.sum() else gauge
    shape = (gauge, uniform, preheated)[rng.integers(3)]
    level = subject.feature.level or net.reach(gauge, net.input_range)
    start = subject.start.copy()
    start[: net.size] += shape / (gauge @ shape) * level * rng.choice([1.001, rng.uniform(1, 2)])
    return start
