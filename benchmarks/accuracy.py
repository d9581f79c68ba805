"""Errors on the nonlinear reference problems, beside tuned opinf on the same runs and basis."""

import numpy as np

import romcert
from benchmarks.peers import tuned_opinf
from benchmarks.table import Row
from romcert.learning.polynomial.calibration import MARGIN, conformal_factors
from romcert.lifts import Euler
from romcert.model.case import Case
from romcert_solvers import examples
from tests.support.checks import relative

SEEDS = range(5)


def observed(problem, inputs, start=None):
    return problem.run(inputs, start)[
        :, slice(None) if problem.observed is None else problem.observed
    ]


def errors(problem, model, signals, start=None):
    """The mean relative error of the model, and of the projection on its basis."""
    truths = [observed(problem, inputs, start) for inputs in signals]
    ours = [model.predict(inputs, initial_state=start, bound=False).states() for inputs in signals]
    best = [model.frame.expand(model.frame.compress(truth)) for truth in truths]
    return [np.mean([*map(relative, found, truths)]) for found in (ours, best)]


def opinf_error(problem, model, training, signals):
    runs, tests = (
        [model.frame.compress(observed(problem, u)) for u in each] for each in (training, signals)
    )
    predict = tuned_opinf(runs, training, list(zip(tests, signals, strict=True)))
    found = (model.frame.expand(predict(np.zeros(model.rank), inputs)) for inputs in signals)
    with np.errstate(all="ignore"):
        scores = [
            relative(states, observed(problem, u)) for states, u in zip(found, signals, strict=True)
        ]
    return np.mean(np.nan_to_num(scores, nan=np.inf, posinf=np.inf))


def impulse_gain():
    problem = examples.half_observed_burgers(64, 1.0)
    options = {"inputs": problem.training_inputs, "rank": 8, "observed": problem.observed}
    models = (
        romcert.learn(problem.solver, lag=lag, memory_fit="impulses", **options) for lag in (0, 8)
    )
    without, with_memory = (errors(problem, model, problem.signals(5, 1))[0] for model in models)
    return without / with_memory


def half_observed(seed, peer=False):
    problem = examples.half_observed_burgers()
    training, validation, tests = np.split(np.array(problem.signals(11, seed)), [4, 6])
    model = romcert.learn(
        problem.solver, inputs=training, validation=validation, rank=8, observed=problem.observed
    )
    return *errors(problem, model, tests), peer and opinf_error(problem, model, training, tests)


def shock_error(**options):
    """The mean error of the shock's position, in cells."""
    problem = examples.shock()
    model = romcert.learn(
        problem.solver,
        inputs=problem.training_inputs,
        validation=problem.signals(3, 2),
        rank=8,
        **options,
    )
    pairs = (
        (model.predict(inputs).states(), problem.run(inputs)) for inputs in problem.signals(5, 1)
    )
    return np.mean(
        [np.abs(np.subtract(*(examples.shock_position(x[200:]) for x in pair))) for pair in pairs]
    )


def lifted_reaction():
    problem = examples.cubic_reaction()
    model = romcert.learn(
        problem.solver,
        horizon=1000,
        initial_state=problem.initial_states(10, 0),
        rank=12,
        lift="quadratic",
    )
    return np.mean(
        [errors(problem, model, [problem.test_input], x) for x in problem.initial_states(5, 1)],
        axis=0,
    )


class EvenEuler(Euler):
    weights = (1.0,)


def euler(seed, peer=False, lift="euler"):
    problem = examples.euler()
    training, tests = np.split(problem.initial_states(21, seed), [16])
    model = romcert.learn(problem.solver, horizon=1000, initial_state=training, rank=20, lift=lift)
    frame, nothing = model.frame, problem.test_input

    def error(predict):
        shares = []
        for start in tests:
            states = (
                problem.run(nothing, start),
                frame.expand(predict(frame.compress(start), nothing)),
            )
            truth, found = (np.split(frame.lift.lift(each), 3, axis=1) for each in states)
            shares += [
                relative(f - t.mean(), t - t.mean()) for f, t in zip(found, truth, strict=True)
            ]
        return np.mean(np.nan_to_num(shares, nan=np.inf, posinf=np.inf))

    if not peer:
        return error(model.operators.simulate), None
    runs, judged = (
        [frame.compress(problem.run(nothing, x)) for x in each] for each in (training, tests)
    )
    theirs = tuned_opinf(runs, [nothing] * 16, [(run, nothing) for run in judged])
    return error(model.operators.simulate), error(theirs)


def coverage(problem, calibrations=20, runs=39, tests=100):
    """One model and companion. Each calibration draws new runs and sets its own factor."""
    model = romcert.learn(
        problem.solver, inputs=problem.training_inputs, rank=12, calibration=problem.signals(19, 2)
    )

    def scored(inputs):
        case, certificate = Case.of(model, model.initial_state, {}, inputs), model.certificate
        rich = certificate.companion.stepper(case.start, {}, model.dt).advance(inputs)
        distances = certificate.companion.distances(model, case.reduced, rich)
        shape = certificate.shape.of(distances, inputs)[:, 0]
        error = np.linalg.norm(problem.run(inputs) - model.frame.expand(case.reduced), axis=1)
        return (error / shape).max(), shape.sum() / error.sum()

    pool = np.array([scored(inputs) for inputs in problem.signals(calibrations * runs + tests, 3)])
    factors = conformal_factors(pool[tests:, 0].reshape(runs, calibrations), 0.95)[:, None]
    factors *= MARGIN
    return np.mean(pool[:tests, 0] <= factors), np.median(factors * pool[:tests, 1])


def measure():
    problem = examples.implicit_burgers()
    model = romcert.learn(problem.solver, inputs=problem.training_inputs, rank=24)
    ours = errors(problem, model, [problem.test_input])[0]
    theirs = opinf_error(problem, model, problem.training_inputs, [problem.test_input])
    yield Row(
        "Implicit Burgers, n = 24: error",
        theirs / ours,
        "× below opinf",
        50,
        detail=f"{ours:.1e} against {theirs:.1e}",
    )
    for each in (examples.semi_implicit_burgers(), problem):
        share, ratio = coverage(each, tests=300)
        yield Row(
            f"95% bound, {each.solver.info.name}",
            100 * share,
            "% covered",
            93,
            detail=f"20 calibrations of 39 runs; median bound ÷ error {ratio:.2f}",
        )

    yield Row(
        "Half-observed Burgers, N = 64, impulses",
        impulse_gain(),
        "× below lag 0",
        10,
        detail="lag 8",
    )
    ours, best, theirs = np.array([half_observed(seed, peer=True) for seed in SEEDS]).T
    detail = f"worst of five seeds; opinf's is {max(theirs / best):.2f}"
    yield Row(
        "Half-observed Burgers, default",
        max(ours / best),
        "× projection error",
        at_most=1.2,
        detail=detail,
    )
    markov = shock_error()
    for name, options, target in (
        ("stage-wise at lag 8", {"lag": 8, "memory_fit": "snapshots"}, 2),
        ("default", {"lag": "auto"}, 3),
    ):
        yield Row(
            f"Shock position, {name}",
            markov / shock_error(**options),
            "× below Galerkin",
            target,
            detail=f"Galerkin: {markov:.1f} cells",
        )
    yield Row(
        "Lifted cubic reaction", np.divide(*lifted_reaction()), "× projection error", at_most=1.1
    )
    ours, theirs = np.array([euler(seed, peer=True) for seed in SEEDS]).T
    usual = np.array([euler(seed, peer=True, lift=EvenEuler())[1] for seed in SEEDS])
    yield Row("Euler, n = 20: error", ours.max(), "on the worst of five seeds", at_most=8e-3)
    detail = f"medians; {np.median(usual / ours):.2f} times if opinf weights the variables evenly"
    yield Row("Euler, n = 20", np.median(theirs / ours), "× below opinf", 2, detail=detail)
