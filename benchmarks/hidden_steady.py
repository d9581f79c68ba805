"""Random steady thermal networks with one to four parameters: does the bound keep its coverage?

`python -m benchmarks.hidden_steady FIRST COUNT` judges these seeds in one process.
"""

import sys
import warnings

import numpy as np

import romcert
from benchmarks.campaign import printed
from benchmarks.networks import log_uniform, random_network
from benchmarks.table import Row
from tests.support.steady import Trial, corner_sets, probed, random_sets, rows_of

KINDS = ("linear", "radiation", "thermostat", "regime", "narrow peak", "loose solve", "runaway")
SOLVES, UNSEEN = 160, 600
"""A rough solver would use up any budget, and a small one tests the bound no less."""


def solver_of(seed):
    """Each parameter scales a load, the losses, or some links. A third print their answers."""
    rng, kind = np.random.default_rng([seed, 6]), KINDS[seed % len(KINDS)]
    net, count = random_network(rng, 30), rng.integers(1, 5)
    matrix, digits = net.matrix - np.diag(net.capacity), rng.choice([0, 0, 0, 0, 6, 7]) or None
    losses, load = np.diag(matrix.sum(axis=1)), np.abs(net.heaters @ net.input_range[1])
    parts = [losses, *(_links(matrix, rng) for _ in range(2))][: count - 1]
    spans = log_uniform(rng, 1.5, 30, count) ** 0.5
    ranges = {f"p{index}": (1 / span, span) for index, span in enumerate(spans)}
    usual = np.linalg.solve(matrix, load).max()
    level, centre = usual * spans[0] ** rng.uniform(0, 0.9), rng.uniform(-0.8, 0.8, count)
    width, node = rng.uniform(0.05, 0.4), np.eye(net.size)[rng.integers(net.size)]

    def solve(**values):
        scales = np.array([values[name] for name in ranges])
        own = matrix + sum((by - 1) * part for by, part in zip(scales[1:], parts, strict=True))
        offset, heat = np.log(scales) / np.log(spans) - centre, scales[0] * load
        if kind == "regime" and offset.sum() > 0:
            own = own + 0.3 * losses
        if kind == "narrow peak":
            heat = heat + node * load.max() * np.exp(-(offset @ offset) / width**2)
        rise = np.linalg.solve(own, heat)
        if kind == "radiation":
            for _ in range(30):
                slope = 4 * losses * ((300 + rise) / 300) ** 3
                lost = 300 * losses @ (((300 + rise) / 300) ** 4 - 1)
                rise = np.linalg.solve(own + slope, heat + slope @ rise - lost)
        if kind == "thermostat":
            rise = rise * min(1, level / rise.max())
        if kind == "loose solve":  # it stops after a whole number of sweeps
            rise = rise * (1 - 0.7 ** np.ceil(np.log(rise.max() / usual / 1e-4) / np.log(1 / 0.7)))
        if kind == "runaway" and rise.max() > level:
            raise RuntimeError("no convergence")
        return printed(300 + rise, digits)

    return probed(solve, net.size, ranges), solve


def _links(matrix, rng):
    some = rng.random(len(matrix)) < 0.6
    links = np.outer(some, some) * (matrix - np.diag(matrix.diagonal()))
    return links - np.diag(links.sum(axis=1))


def false_share(model, solver, solve, sets):
    """Of all these sets. Where the solver fails, no bound is false."""

    def answers(values):
        try:
            return solve(**values) is not None
        except RuntimeError:
            return False

    kept = np.array([answers(each) for each in rows_of(sets)])
    trial = Trial.of(model, solver, {name: values[kept] for name, values in sets.items()})
    return (1 - trial.coverage) * kept.mean()


def judge(seed):
    """The shares of unseen sets, and of the corners, at which the bound is false."""
    solver, solve = solver_of(seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a shortfall
        model = romcert.learn(solver, seed=seed, max_steps=SOLVES)
    unseen = random_sets(model, UNSEEN, np.random.default_rng([seed, 7]))
    return [
        false_share(model, solver, solve, each)
        for each in (unseen, corner_sets(solver.info.parameters))
    ]


def measure(systems=350, first_seed=0):
    inside, corners = np.transpose(
        [judge(seed) for seed in range(first_seed, first_seed + systems)]
    )
    detail = f"of {systems} from seed {first_seed:,}; "
    detail += f"{inside.mean():.2%} of all sets, at worst {inside.max():.1%}"
    work = "Random steady solvers"
    yield Row(
        f"{work}: false at over 5% of sets",
        100 * np.mean(inside > 0.05),
        "% of solvers",
        at_most=5,
        detail=detail,
    )
    yield Row(f"{work}: false at a corner", (corners > 0).sum(), "solvers", at_most=0)


if __name__ == "__main__":
    print(*measure(int(sys.argv[2]), int(sys.argv[1])), sep="\n")
