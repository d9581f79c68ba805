"""Redraw the figures of Uy and Peherstorfer's 2020 talk on operator inference, from our own runs.

    python examples/slides.py FOLDER [SLIDE ...]

Meshes and inputs are those of `romcert_solvers.examples`, so the numbers differ from the talk's.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np

import romcert
from romcert.model.residual_sum import ResidualSum
from romcert.report.plots import panels
from romcert_solvers import examples

STYLES = {"intrusive": {"linewidth": 5, "alpha": 0.35}, "projection": {"linestyle": ":"}}


def chart(title, x, curves, x_label, y_label, log=True):
    figure, (axes,) = panels()
    for label, values in curves.items():
        axes.plot(x, values, label=label, **STYLES.get(label, {"marker": "." * (len(x) < 30)}))
    axes.set(title=title, xlabel=x_label, ylabel=y_label, yscale="log" if log else "linear")
    axes.legend(frameon=False, fontsize="small")
    return figure


def relative(found, wanted):
    """NaN, which leaves a gap, if a model diverged."""
    error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
    return error if error < 1e3 else np.nan


def intrusive(problem, basis, inputs):
    """The Galerkin model's states, from the solver's own step."""
    states = np.zeros((len(inputs) + 1, len(basis)))
    for k in range(len(inputs)):
        states[k + 1] = problem.solver.step(states[k, None], inputs[k, None])[0] @ basis @ basis.T
    return states


def plain(problem, snapshots, basis, degree):
    """Operator inference from projected states, with no re-projection and no regularisation."""
    options = {"inputs": problem.training_inputs, "basis": basis, "terms": degree, "ridge": 0}
    try:
        return romcert.learn(snapshots=[snapshots], **options).predict(problem.test_input).states()
    except (romcert.OutOfReach, romcert.Diverged):
        return np.nan


@cache
def recovery(name):
    """The ranks, the true states, and the states of the three models at each rank."""
    problem, ranks, terms = {
        "Burgers": (examples.burgers(0.3), range(2, 16, 2), ["x", "u", "xx", "xu"]),
        "Chafee-Infante": (
            examples.chafee_infante(20_000),
            range(2, 13, 2),
            ["x", "u", "xx", "xxx"],
        ),
    }[name]
    snapshots = problem.run(problem.training_input)
    runs = {"intrusive": [], "no re-projection": [], "re-projection": []}
    for rank in ranks:
        model = romcert.learn(
            problem.solver, inputs=problem.training_inputs, snapshots=[snapshots], rank=rank
        )
        runs["intrusive"].append(intrusive(problem, model.basis, problem.test_input))
        runs["no re-projection"].append(plain(problem, snapshots, model.basis, terms))
        runs["re-projection"].append(model.predict(problem.test_input).states())
    return ranks, problem.run(problem.test_input), runs


@cache
def toy():
    """A stable linear system with ten states and no input, and a basis of two."""
    rng = np.random.default_rng(3)
    matrix = rng.random((10, 10))
    matrix = matrix + matrix.T
    matrix = 0.9 * np.eye(10) + 0.095 * matrix / np.linalg.eigvalsh(matrix).max()
    basis = np.eye(10)[:, :2]
    states = np.array([np.linalg.matrix_power(matrix, k) @ basis[:, 0] for k in range(101)])
    return matrix, basis, states


def slide_11():
    matrix, basis, states = toy()
    solver = romcert.FunctionSolver(lambda x, u: matrix @ x, state_size=10, input_size=0, dt=1)
    options = {"basis": basis, "horizon": 100, "initial_state": np.zeros(10)}
    fitted = romcert.learn(snapshots=[states], terms=["x"], ridge=0, **options)
    recovered = romcert.learn(solver, **options | {"initial_state": [0 * states[0], states[0]]})
    reduced = [np.linalg.matrix_power(matrix[:2, :2], k)[:, 0] for k in range(101)]
    curves = {"projection": states @ basis, "intrusive": reduced}
    for label, model in ("no re-projection", fitted), ("re-projection", recovered):
        curves[label] = model.predict(100, initial_state=states[0]).reduced
    norms = {label: np.linalg.norm(run, axis=1) for label, run in curves.items()}
    return chart(
        "Projected states are not the reduced model's", range(101), norms, "step", "norm", False
    )


def slide_13():
    matrix, basis, states = toy()
    projected = states @ basis
    markov = projected[:-1] @ matrix[:2, :2].T
    parts = {"Markovian term": markov, "memory term": projected[1:] - markov}
    norms = {label: np.linalg.norm(part[1:], axis=1) for label, part in parts.items()}
    return chart("The closure of a linear system", range(1, 100), norms, "step", "norm")


def test_errors(name):
    ranks, truth, runs = recovery(name)
    errors = {label: [relative(run, truth) for run in each] for label, each in runs.items()}
    return chart(f"{name} (a gap: unstable or undetermined)", ranks, errors, "rank", "test error")


def slide_22():
    ranks, _, runs = recovery("Burgers")
    learned = {label: each for label, each in runs.items() if label != "intrusive"}
    gaps = {label: [*map(relative, each, runs["intrusive"])] for label, each in learned.items()}
    return chart("Burgers", ranks, gaps, "rank", "difference from the intrusive model")


@cache
def pipe():
    problem, ranks = examples.implicit_pipe(), range(2, 19, 2)
    inputs, rows = problem.test_input, []
    truth, snapshots = problem.run(inputs), problem.run(problem.training_input)
    for rank in ranks:
        model = romcert.learn(problem.solver, inputs=problem.training_inputs, rank=rank)
        run, galerkin = model.predict(inputs), intrusive(problem, model.basis, inputs)
        residuals = problem.solver.step(galerkin[:-1], inputs) - galerkin[1:]
        fitted = plain(problem, snapshots, model.basis, ["x", "u"])
        series = {
            "intrusive": np.linalg.norm(truth - galerkin, axis=1),
            "no re-projection": np.linalg.norm(truth - fitted, axis=1),
            "re-projection": np.linalg.norm(truth - run.states(), axis=1),
            "two-level bound": run.error_bound,
            "residual sum, learned": ResidualSum.of(model).estimate(inputs),
            "residual sum, intrusive": np.linalg.norm(residuals, axis=1).cumsum(),
        }
        rows.append({k: v.sum() / np.linalg.norm(truth, axis=1).sum() for k, v in series.items()})
    return ranks, {label: [row[label] for row in rows] for label in rows[0]}


def pipe_errors(title, *labels):
    ranks, curves = pipe()
    return chart(title, ranks, {label: curves[label] for label in labels}, "rank", "relative error")


def slide_35():
    problem, lag = examples.explicit_pipe(), 1000
    basis = np.linalg.svd(problem.run(problem.training_input)[::50], full_matrices=False)[2][:4].T
    model = romcert.learn(problem.solver, inputs=problem.training_inputs, basis=basis, lag=lag)
    sizes = np.linalg.norm(model.operators.delays[:, :, :4], 2, axis=(1, 2))
    return chart(
        "Memory fades in the pipe", range(1, lag + 1), {"‖D‖": sizes}, "delay", "norm", False
    )


def slide_38():
    problem, lags = examples.half_observed_burgers(64, 1.0), (0, 2, 4, 8, 12, 16, 20)
    inputs, observed = problem.test_input, problem.observed
    truth, curves = problem.run(inputs)[:, observed], {"stage-wise re-projection": []}
    snapshots = [problem.run(each) for each in problem.training_inputs]
    options = {"inputs": problem.training_inputs, "snapshots": snapshots, "rank": 8}
    for lag in lags:
        model = romcert.learn(
            problem.solver, observed=observed, lag=lag, memory_fit="impulses", **options
        )
        curves["stage-wise re-projection"].append(relative(model.predict(inputs).states(), truth))
    default = romcert.learn(problem.solver, observed=observed, **options)
    whole = np.linalg.svd(np.vstack(snapshots)[::10], full_matrices=False)[2][:8].T
    levels = {
        "intrusive": intrusive(problem, whole, inputs)[:, observed],
        "romcert's default": default.predict(inputs).states(),
        "projection": truth @ model.basis @ model.basis.T,
    }
    curves |= {label: [relative(states, truth)] * len(lags) for label, states in levels.items()}
    return chart("Half-observed Burgers", lags, curves, "delays", "test error")


def slide_40():
    problem = examples.shock()
    inputs, runs = problem.test_input, {}
    for lag in (0, 4, 8):
        model = romcert.learn(
            problem.solver, inputs=problem.training_inputs, rank=8, lag=lag, memory_fit="snapshots"
        )
        runs[f"{lag} delays"] = model.predict(inputs).states()
    runs = {"intrusive": intrusive(problem, model.basis, inputs), **runs}
    truth = examples.shock_position(problem.run(inputs)[200:])
    errors = {label: examples.shock_position(run[200:]) - truth for label, run in runs.items()}
    return chart(
        "The shock's position", np.arange(200, 1001) / 1000, errors, "time", "error in cells", False
    )


SLIDES = {
    "11": slide_11,
    "13": slide_13,
    "21": lambda: test_errors("Burgers"),
    "22": slide_22,
    "24": lambda: test_errors("Chafee-Infante"),
    "29": lambda: pipe_errors("Pipe: recovery", "intrusive", "no re-projection", "re-projection"),
    "30": lambda: pipe_errors(
        "Pipe: bounds",
        "intrusive",
        "two-level bound",
        "residual sum, learned",
        "residual sum, intrusive",
    ),
    "35": slide_35,
    "38": slide_38,
    "40": slide_40,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or set(sys.argv[2:]) - SLIDES.keys():
        sys.exit(f"{__doc__}\nSlides: {', '.join(SLIDES)}")
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for number in sys.argv[2:] or SLIDES:
        SLIDES[number]().savefig(path := folder / f"slide-{number}.png", dpi=150)
        print(path, flush=True)
