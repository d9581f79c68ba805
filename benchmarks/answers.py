"""Entry bounds and worst cases on the reference problems, and what bounds cost in a prediction."""

import time
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np

import romcert
from benchmarks.table import Row, seconds
from romcert.model.frame import Frame
from romcert_solvers import examples
from tests.support.public import public_problem
from tests.support.rod import multistep, rod

processor_seconds = partial(seconds, clock=time.process_time)  # a batch runs on all cores


def problems():
    yield examples.heat(), {"rank": 8}
    yield examples.implicit_pipe(), {"rank": 12}
    blocks = dict.fromkeys(["mu1", "mu2", "mu3", "mu4"], 1.0)
    for name in "rail_1357", "building", "iss", "pde", "thermal_block":
        problem = public_problem(name, **blocks if name == "thermal_block" else {})
        yield problem, {"rank": 10, "input_range": (-1, 2)}
    yield examples.explicit_pipe(), {"rank": 12}


def entries(problem, model):
    run = model.predict(problem.test_input)
    error, bound = np.abs(problem.run(problem.test_input) - run.states()), run.entry_bound()
    work, share = f"Largest entry bound, {model.name}", error.max() / np.abs(run.states()).max()
    detail = f"{(error > bound).sum()} violations; the error is {share:.1g} of the field"
    return Row(work, bound.max() / error.max(), "× the largest error", 1, 1.2, detail)


def worst_case(problem, model):
    """Of the field and of the first output. A negative gap is a run past its worst case."""
    found, gaps = model.worst_case(["state", "output_1"][: 1 + bool(model.outputs)]), []
    for index, rows in enumerate([None, problem.solver.info.outputs][: len(found.high)]):
        for extreme, inputs, pick in (
            (found.high, found.high_inputs, np.max),
            (found.low, found.low_inputs, np.min),
        ):
            states = problem.run(inputs[index])
            inside = extreme[index] - pick(states if rows is None else states @ rows[0])
            gaps.append(100 * inside * (1 if pick is np.max else -1) / abs(extreme[index]))
    gap = min(gaps) if min(gaps) < 0 else max(gaps)
    return Row(f"Worst case, {model.name}", gap, "% beyond the solver's own run", 0, 1)


def batch(model, runs=1000):
    low, high = model.input_range.T
    inputs = np.random.default_rng(0).uniform(low, high, (runs, 500, model.input_size))
    bare = processor_seconds(lambda: model.predict(inputs, bound=False))
    ratio = processor_seconds(lambda: model.predict(inputs), 3) / bare
    sizes = f"n = {model.rank}, and the richer model has {model.certificate.rich.operators.rank}"
    alone = np.array([model.predict(each).error_bound for each in inputs[:50]])
    apart = np.abs(model.predict(inputs).error_bound[:50] - alone) / alone.clip(1e-300)
    sizes += f"; within {100 * apart.max():.2g}% of single runs' bounds"
    work = f"1,000 runs with their bound, {model.name}"
    return Row(work, ratio, "× the time without", at_most=8, detail=sizes)


def session(model, name):
    inputs = model.example().inputs[:500]

    def stepped():
        moments = map(model.session().step, inputs)
        return [now.error_bound for now in moments]

    assert np.isfinite(stepped()).all()
    own = processor_seconds(stepped, 20) / len(inputs)
    single = processor_seconds(lambda: [model.predict(row[None]) for row in inputs]) / len(inputs)
    detail = f"{single / own:.0f} times faster than `predict` of one step"
    target = 72 / 15 if name == "heat" else None  # a step of that model took 72 µs by `predict`
    return Row(f"One session step with its bound, {name}", 1e6 * own, "µs", None, target, detail)


def other_sessions():
    """With the other kinds of bound."""
    job = {"horizon": 500, "input_range": (-1, 1), "rank": 6}
    yield session(romcert.learn(multistep(), **job), "from whole runs, with a start-up step")
    family = {"kind": "random", "count": 4, "steps": 500, "max_frequency": 0.5}
    cubic = romcert.learn(rod(cubic=0.05), inputs=[family], rank=6, degree=3)
    yield session(cubic, "cubic, with a statistical bound")


def refined(model, size):
    """The same model and bound, interpolated to so many nodes."""

    def finer(columns):
        places = np.linspace(0, len(columns) - 1, size), np.arange(len(columns))
        return np.column_stack([np.interp(*places, each) for each in columns.T])

    known, frame = model.certificate, Frame(np.zeros(size), finer(model.basis))
    wider = {"further_basis": finer(known.further_basis), "entry_gains": np.ones(size)}
    certificate = replace(known, tested=None, **wider)
    return replace(model, frame=frame, initial_state=frame.reference, certificate=certificate)


def peak(problem, model):
    run = refined(model, 10**6).predict(problem.test_input)
    tracemalloc.start()
    run.peak()
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    share = 100 * used / (8 * 10**6 * len(run.times))
    detail = f"{used / 1e6:.0f} MB, {processor_seconds(run.peak, 1):.2f} s"
    return Row("Peak with entry bounds, N = 10⁶", share, "% of K × N", at_most=10, detail=detail)


def measure():
    for index, (problem, options) in enumerate(problems()):
        model = romcert.learn(problem.solver, inputs=problem.training_inputs, **options)
        yield entries(problem, model)
        yield worst_case(problem, model)
        if index < 2:
            yield batch(model)
            yield session(model, model.name)
        if index == 0:
            yield peak(problem, model)
    yield from other_sessions()
