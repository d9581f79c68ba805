"""Steady models: two beside SMT's kriging, and the bound's coverage on other problems."""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import romcert
from benchmarks.table import Row
from tests.support.steady import (
    Trial,
    chain,
    corner_sets,
    fin,
    probed,
    random_sets,
    rows_of,
)

SEEDS = range(100, 104)
X = np.linspace(0, 1, 80)


def radiator(k, emissivity, load):
    """A rod that sheds its load by radiation alone, by Newton's method."""
    links, area, kelvin = np.full(79, 0.05 * k), emissivity * 5.67e-8 * 5e-4, np.full(80, 900.0)
    for _ in range(12):
        sources = area * (3 * kelvin**4 + 250.0**4) + load * np.eye(80)[0]
        kelvin = chain(links, 4 * area * kelvin**3, sources)
    return kelvin


def plume(diffusivity, angle, decay):
    """Upwind transport from a point source, on a square of 14 × 14 cells."""
    one, difference = sparse.eye(14), sparse.eye(14) - sparse.eye(14, k=-1)
    along = [
        196 * diffusivity * (difference + difference.T) + 14 * speed * difference
        for speed in (np.cos(angle), np.sin(angle))
    ]
    matrix = sparse.kron(one, along[0]) + sparse.kron(along[1], one) + decay * sparse.eye(196)
    return spsolve(matrix.tocsc(), 196 * np.eye(196)[45])


def cantilever(length, width, height, modulus, tip, spread, moment):
    """Its deflection under three loads, printed with seven digits."""
    x = length * X
    bending = tip * x**2 * (3 * length - x) / 6 + moment * x**2 / 2
    bending += spread * x**2 * (6 * length**2 - 4 * length * x + x**2) / 24
    return np.array([float(f"{w:.6e}") for w in 12 * bending / (modulus * width * height**3)])


def contact(load, gap):
    """A string that is pressed onto a floor, so that its shape has kinks in both parameters."""
    free = min(0.5, np.sqrt(2 * gap / load))
    edge = np.minimum(np.minimum(X, 1 - X), free)
    return load * edge * (free - edge / 2)


def resonator(frequency, damping):
    """The amplitudes along a bar that is shaken through its first resonance."""
    wave = frequency * (1 - 1j * damping)
    return np.abs(np.cos(wave * X) / np.cos(wave))


def pipe(flow, diameter, power):
    """The wall of a heated pipe. Its film coefficient jumps where the flow turns turbulent."""
    reynolds = 4e3 * flow / (np.pi * diameter)
    nusselt = 4.36 if reynolds < 2300 else 0.05 * reynolds**0.8
    return 293 + power * X / (4180 * flow) + power / (0.6 * np.pi * nusselt)


def busbar(current, joint, k, h):
    """A bar with a bolted joint. Its resistance and its free convection grow with its heat."""
    links, rise = np.full(79, 8e-3 * k), np.zeros(80)
    for _ in range(40):
        resistance = 2.2e-6 * (1 + 3.9e-3 * rise) + joint * np.eye(80)[24]
        rise = chain(links, 6e-4 * h * (1 + rise / 50) ** 0.25, current**2 * resistance)
    return 293 + rise


BUSBAR_RANGES = {"current": (50, 300), "joint": (2e-6, 1e-4), "k": (200, 400), "h": (4, 60)}


def problems():
    """Only the contact had a part in the choice of a constant: when a stall starts to count."""
    beam = {"length": (1, 1.5), "width": (0.04, 0.06), "height": (0.08, 0.12)}
    beam |= {"modulus": (7e10, 2e11), "tip": (0, 1e3), "spread": (0, 2e3), "moment": (-500, 500)}
    return {
        "Radiator": probed(radiator, 80, {"k": (10, 400), "emissivity": (0.1, 1), "load": (1, 50)}),
        "Plume": probed(plume, 196, {"diffusivity": (0.01, 1), "angle": (0, 1.5), "decay": (0, 5)}),
        "Cantilever": probed(cantilever, 80, beam),
        "Contact": probed(contact, 80, {"load": (1, 20), "gap": (0.2, 1)}),
        "Resonator": probed(resonator, 80, {"frequency": (0.5, 2.5), "damping": (0.05, 0.3)}),
        "Pipe": probed(
            pipe, 80, {"flow": (0.005, 0.2), "diameter": (0.01, 0.02), "power": (0, 300)}
        ),
    }


def kriging(solver, solves, sets, *, logarithmic):
    """SMT's default kriging of each POD coefficient, on its optimised Latin hypercube."""
    from smt.sampling_methods import LHS
    from smt.surrogate_models import KRG

    ranges = np.array(list(solver.info.parameters.values()))
    logs = logarithmic & (ranges[:, 0] > 0)

    def warped(values):
        return np.log(values, out=values.copy(), where=logs)

    design = LHS(xlimits=warped(ranges.T).T, criterion="ese", seed=0)(solves)
    values = np.exp(design, out=design.copy(), where=logs)
    states = solver.solve([dict(zip(sets, row, strict=True)) for row in values])
    mean = states.mean(axis=0)
    left, singular, modes = np.linalg.svd(states - mean, full_matrices=False)
    asked, predicted = warped(np.column_stack([*sets.values()])), mean
    for index in np.flatnonzero(singular > 1e-6 * singular[0]):
        peer = KRG(print_global=False)
        peer.set_training_values(design, left[:, index] * singular[index])
        peer.train()
        predicted = predicted + peer.predict_values(asked) * modes[index]
    return predicted


def beside_smt(name, solver):
    model, ranges = romcert.learn(solver), solver.info.parameters
    solves, corners = model.provenance["steps"], corner_sets(ranges)
    unseen = random_sets(model, 200, np.random.default_rng(100))
    sets = {each: np.append(unseen[each], corners[each]) for each in ranges}
    trial = Trial.of(model, solver, sets)
    ours, truth = trial.errors[:, 0], solver.solve(rows_of(sets))
    detail = f"worst of 200 unseen sets and the corners, from {solves} solves"
    yield Row(f"Steady {name}", ours.max() / trial.change, "error", at_most=1e-3, detail=detail)
    for scale in ("as given", "in logarithms"):
        predicted = kriging(solver, solves, sets, logarithmic=scale != "as given")
        theirs = np.linalg.norm(predicted - truth, axis=1)
        detail = (
            f"SMT errs by {theirs.max() / trial.change:.2g}. Without the corners, the ratio is "
        )
        detail += f"{ours[:200].max() / theirs[:200].max():.2g}"
        work = f"Steady {name}, SMT with ranges {scale}"
        yield Row(work, ours.max() / theirs.max(), "× its error", at_most=0.5, detail=detail)


def outcome(solver, seed):
    """The shares covered inside and at the corners, the solves, and the largest error and bound."""
    with warnings.catch_warnings(action="ignore"):
        model = romcert.learn(solver, seed=seed, max_steps=300)
    unseen = Trial.of(model, solver, random_sets(model, 500, np.random.default_rng(seed)))
    corners = Trial.of(model, solver, corner_sets(solver.info.parameters))
    error = max(unseen.errors[:, 0].max(), corners.errors[:, 0].max())
    sizes = np.divide([error, unseen.bounds[:, 0].max()], max(unseen.change, corners.change))
    return unseen.coverage, corners.coverage, model.provenance["steps"], *sizes


def coverage(name, solver, seeds):
    inside, corners, solves, errors, bounds = np.transpose([outcome(solver, s) for s in seeds])
    detail = (
        f"least of {len(seeds)} seeds, and {corners.min():.0%} of corners; {solves.min():.0f} to "
        f"{solves.max():.0f} solves, median {np.median(solves):.0f}; error to {errors.max():.2g}, "
        f"bound to {bounds.max():.2g}"
    )
    return Row(f"{name}, steady", 100 * inside.min(), "% covered", at_least=95, detail=detail)


def measure():
    yield from beside_smt("fin", fin())
    # Written after the defaults were settled.
    yield from beside_smt("busbar", probed(busbar, 80, BUSBAR_RANGES))
    yield coverage("Fin", fin(), range(100, 120))
    for name, solver in problems().items():
        yield coverage(name, solver, SEEDS)
