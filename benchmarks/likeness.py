"""Statistical bounds on random thermal networks with a cut-out, for like and for unlike runs."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

import romcert
from benchmarks.table import Row
from romcert.signals import RandomFamily

STEPS, NEW_RUNS, AMBIENT = 120, 200, 290.0
SINES = RandomFamily(count=4, max_frequency=0.03, offset=0.5, amplitude=0.5)
TIME = np.linspace(0, 1, STEPS)[:, None]


@dataclass(frozen=True)
class Network:
    """Its first heater is off while the node `sensor` is above `level`."""

    conduction: np.ndarray
    heaters: np.ndarray
    power: int
    sensor: int
    level: float = np.inf

    @classmethod
    def draw(cls, rng, size):
        links = np.diag(rng.uniform(1, 6, size - 1), 1)
        links[tuple(rng.integers(size, size=(2, size // 5)))] += rng.uniform(0, 1, size // 5)
        links += links.T
        matrix = np.diag(1.005 + links.sum(axis=0)) - links
        nodes = rng.choice(size, rng.integers(1, 4), replace=False)
        sensor = np.clip(nodes[0] + rng.integers(-5, 6), 0, size - 1)
        return cls(np.linalg.inv(matrix), 80 * np.eye(size)[nodes], rng.integers(3, 5), sensor)

    def step(self, x, u):
        heating = u.copy()
        heating[..., 0] *= x[..., self.sensor] < self.level
        loss = 0.1 * ((x / AMBIENT) ** self.power - 1)
        return AMBIENT + (x - AMBIENT - loss + heating @ self.heaters) @ self.conduction

    def runs(self, signals, start=AMBIENT):
        states = [np.full((len(signals), len(self.conduction)), start)]
        for inputs in signals.swapaxes(0, 1):
            states.append(self.step(states[-1], inputs))
        return np.stack(states, axis=1)

    def learn(self, **options):
        inputs, size = self.heaters.shape
        solver = romcert.FunctionSolver(self.step, state_size=size, input_size=inputs, dt=1.0)
        return romcert.learn(solver, horizon=STEPS, initial_state=AMBIENT, **options)

    def judge(self, model, signals, start=AMBIENT):
        """For each run: whether its bound is finite throughout, and its largest error ÷ bound."""
        finite, ratios = np.zeros(len(signals), bool), np.zeros(len(signals))
        for index, truth in enumerate(self.runs(signals, start)):
            with suppress(romcert.Diverged), np.errstate(over="ignore", invalid="ignore"):
                run = model.predict(signals[index], initial_state=start)
                bounded = np.isfinite(np.inf if run.error_bound is None else run.error_bound)
                if bounded.any():
                    errors = np.linalg.norm(truth - run.states(), axis=1)
                    finite[index] = bounded.all()
                    ratios[index] = (errors / run.error_bound)[bounded].max()
        return finite, ratios


def held(rng, inputs):
    return np.tile(rng.random(inputs), (STEPS, 1))


def pulses(rng, inputs):
    low, high = np.sort(rng.random((2, inputs)), axis=0)
    return np.where(
        (TIME * rng.uniform(1, 12) + rng.random()) % 1 < rng.uniform(0.2, 0.9), high, low
    )


def ramp(rng, inputs):
    first, last = rng.random((2, inputs))
    return first + TIME * (last - first)


def sine(rng, inputs):
    return SINES.sample(STEPS, inputs, 1.0, rng)[0]


def signals(kinds, count, network, rng):
    return np.array([rng.choice(kinds)(rng, len(network.heaters)) for _ in range(count)])


def after_sines(seed):
    """The share of sines with a finite bound, and the worst error ÷ bound of other kinds of run."""
    rng = np.random.default_rng(seed)
    network = Network.draw(rng, rng.choice([20, 40, 160]))
    peaks = network.runs(signals([sine], 300, network, rng))[:, :, network.sensor].max(axis=1)
    # From a level that one sine in 25 reaches, to one that none does.
    network = replace(network, level=rng.uniform(np.quantile(peaks, 0.96), 1.02 * peaks.max()))
    calibration = [SINES.model_copy(update={"count": int(rng.choice([19, 19, 39]))})]
    model = network.learn(inputs=[SINES], calibration=calibration, rank=6, seed=seed)
    sines = signals([sine], NEW_RUNS, network, rng)
    stepped, ramps = (signals(kinds, 100, network, rng) for kinds in ([held, pulses], [ramp]))
    hot = [network.judge(model, sines[:5], AMBIENT + rise)[1].max() for rise in (0.1, 10, 200)]
    worst = max(network.judge(model, stepped)[1].max(), *hot)
    return network.judge(model, sines)[0].mean(), worst, network.judge(model, ramps)[1].max()


def after_a_mixture(seed):
    """The shares of like runs whose bound is finite, and finite and true."""
    rng, kinds = np.random.default_rng(seed), [held, pulses, ramp, sine]
    network = Network.draw(rng, 60)
    training, calibration = (signals(kinds, n, network, rng) for n in (8, rng.choice([19, 39])))
    rank, degree = ((6, 2), (20, 1), (40, 1))[seed % 3]
    model = network.learn(inputs=training, calibration=calibration, rank=rank, degree=degree)
    finite, ratios = network.judge(model, signals(kinds, NEW_RUNS, network, rng))
    return finite.mean(), (finite & (ratios <= 1)).mean()


def measure(seeds=range(86000, 86030)):
    kept, worst, on_ramps = np.array([after_sines(seed) for seed in seeds]).T
    yield Row(
        "Cut-out, calibrated on sines: held inputs, pulses, hot starts",
        worst.max(),
        "× the bound, at worst",
        at_most=2,
        detail=f"{len(seeds)} solvers; slow ramps pass twice the bound on {sum(on_ramps > 2)}, "
        f"by up to {on_ramps.max():.2g} times",
    )
    detail = f"mean; {sum(kept == 0)} solvers get no bound at all, and the worst of the others "
    detail += f"keeps {100 * kept[kept > 0].min():.1f}%"
    yield Row("The same: new sines", 100 * kept.mean(), "% keep a finite bound", 90, detail=detail)
    finite, true = np.array([after_a_mixture(seed) for seed in seeds]).T
    yield Row(
        "Calibrated on levels, pulses, ramps and sines, n = 6 to 40",
        100 * true.mean(),
        "% have a finite bound that holds",
        90,
        detail=f"mean; {100 * finite.mean():.1f}% are finite, {100 * finite.min():.1f}% at worst",
    )
