"""What a finished model is asked in Python, against the plain way with its reduced matrices.

The peers give no bound.
"""

from dataclasses import replace
from functools import partial

import control
import numpy as np
from scipy.interpolate import RBFInterpolator

from benchmarks import specimens
from benchmarks.specimens import HUGE, LARGE, LARGE_AND_LONG, LONG, SMALL, WIDE, Size
from benchmarks.survey import compared
from romcert.export import to_control
from romcert.model.outputs import row_chunks

SETS = Size("100 sets", 100), Size("100,000 sets", 100_000)


def simulated(size):
    model, signal = size.model, size.signal
    system = to_control(model, constant_input=True)
    loads = np.column_stack([signal, np.ones(len(signal))]).T
    model.predict(signal[:1])  # each kind of certificate compiles once
    return partial(model.predict, signal), partial(control.forced_response, system, None, loads)


def entry_bounds(size):
    run = size.model.predict(size.signal)
    return run.entry_bound, run.states


def highest_state(run):
    chunks = row_chunks(run.reduced.reshape(-1, run.model.rank), run.model.state_size)
    return max(run.model.frame.expand(each).max() for each in chunks)


def limit(text, size):
    run = size.model.predict(size.signal)
    return partial(run.check_limit, text), partial(highest_state, run)


def batch_limit(size):
    signals = replace(size, steps=50 * size.steps).signal.reshape(50, size.steps, -1)
    run = size.model.predict(signals)
    return partial(run.check_limit, 400), partial(highest_state, run)


def output_peaks(size):
    run = size.model.predict(size.signal)

    def plain():
        ends = run.outputs - run.output_bound, run.outputs, run.outputs + run.output_bound
        return [each.max(axis=0) for each in ends]

    return lambda: [run.peak(each.name) for each in run.model.system.outputs], plain


def highest_reach(model, rows, steps):
    """Each input is at its top wherever a pulse of it would raise the row."""
    linear, pulses = model.operators.linear, [model.operators.input]
    for _ in range(steps - 1):
        pulses.append(linear @ pulses[-1])
    pulses = np.hstack(pulses)
    return [np.maximum(each @ pulses, 0).sum(axis=1) for each in row_chunks(rows, pulses.shape[1])]


def worst_case(of, size):
    model = size.model
    rows = model.basis if of else model.outputs.matrix
    ours = partial(model.worst_case, of, horizon=size.steps)
    return ours, partial(highest_reach, model, rows, size.steps)


def steady_state(size):
    system = to_control(size.model, constant_input=True)
    return partial(size.model.steady_state, size.signal[0]), system.dcgain


def frequency_response(size):
    system, cycles = to_control(size.model, constant_input=True), np.geomspace(1e-3, 0.9, 200)
    peer = partial(control.frequency_response, system, 2 * np.pi * cycles)
    return partial(size.model.frequency_response, cycles), peer


def steady_sets(size):
    model, sets = specimens.steady(), specimens.parameter_sets(size.steps)
    peer = RBFInterpolator(model.dynamics.centres, model.dynamics.weights)
    return partial(model.predict, parameters=sets), partial(peer, np.column_stack([*sets.values()]))


def steady_limit(size):
    run = specimens.steady(size.grid).predict(parameters=specimens.parameter_sets(size.steps))
    return partial(run.check_limit, 400, "T"), partial(highest_state, run)


def measure():
    runs, states = (SMALL, LONG, WIDE, LARGE), "NumPy's highest state"
    yield compared("Predict with the bound", "python-control", simulated, runs)
    yield compared("Entry bounds", "the states", entry_bounds, runs)
    for work, text in ("Upper limit on a field", "T < 400"), ("Lower limit on a field", "T > 0"):
        yield compared(work, states, partial(limit, text), (*runs, LARGE_AND_LONG, HUGE))
    yield compared("Limit on a field, in 50 runs", states, batch_limit, (SMALL, LARGE))
    yield compared("Peaks of all outputs", "NumPy", output_peaks, runs)
    shorter = replace(WIDE, steps=1000)
    for work, of, sizes in (
        ("Worst case of all outputs", None, (SMALL, LONG, shorter)),
        (
            "Worst case of a field",
            "T",
            (SMALL, LONG, shorter, LARGE, replace(LARGE, name="large, 500 steps", steps=500)),
        ),
    ):
        yield compared(work, "NumPy's pulse responses", partial(worst_case, of), sizes)
    yield compared("Steady state", "python-control", steady_state, (SMALL, WIDE, LARGE))
    yield compared("Frequency response", "python-control", frequency_response, (SMALL, WIDE, LARGE))
    yield compared("Steady model", "SciPy's RBF", steady_sets, SETS)
    fine = Size("large, 10,000 sets", 10_000, grid=LARGE.grid)
    yield compared("Limit on a steady field", states, steady_limit, (*SETS, fine))
