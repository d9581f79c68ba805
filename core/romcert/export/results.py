"""Write a prediction, a worst case or a frequency response, in the form that a suffix names."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.export import paraview
from romcert.files.atomic import replacing
from romcert.files.documents import Tree, to_json
from romcert.files.tables import write_table
from romcert.model import Extremes, FrequencyResponse, Run
from romcert.system import ERROR_BOUND, distinct

OF_RUNS = (".csv", ".npy", ".npz", ".pvd", ".png")
OF_EXTREMES = (".csv", ".json")
OF_RESPONSES = (".csv", ".npz")


def write_run(run: Run, path: Path, states: bool, sets: dict[str, Floats] | None = None) -> None:
    """A model without outputs gives its states. NPY holds only those values, with no bound.

    A steady run has one row for each of its `sets` of parameters, which take the place of time.
    """
    if path.suffix.lower() == ".pvd":
        paraview.write_series(run, path)
        return
    if path.suffix.lower() == ".png":
        from romcert.report import field_picture  # matplotlib is slow to import

        with replacing(path) as stream:
            stream.write(field_picture(run))
        return
    states, entry_bound = states or run.outputs is None, None
    if states and path.suffix.lower() == ".npz" and (entry_bound := run.entry_bound()) is not None:
        entry_bound = entry_bound if sets is None else entry_bound[:, 0]
    if sets is not None:
        arrays = {name: each for name, each in vars(run).items() if np.ndim(each) > 1}
        run = replace(run, **{name: each[:, 0] for name, each in arrays.items()})
    values = run.states() if states or run.outputs is None else run.outputs
    if path.suffix.lower() == ".csv":
        _write_csv(run, path, values, states, sets)
    elif path.suffix.lower() == ".npy":
        with replacing(path) as stream:
            np.save(stream, values)
    else:
        tree: Tree = run.to_tree() | ({"states": values} if states else {})
        if sets is not None:
            tree |= {"times": None, "parameters": np.column_stack([*sets.values()])}
        _write_npz(tree | {"entry_bound": entry_bound}, path)


def write_extremes(extremes: Extremes, path: Path, lowest: bool = False) -> None:
    """As CSV, the input that takes the first to its highest or lowest, in a table for `predict`."""
    if path.suffix.lower() == ".json":
        with replacing(path) as stream:
            stream.write(to_json(extremes.to_tree()))
        return
    system, inputs = extremes.model.system, extremes.low_inputs if lowest else extremes.high_inputs
    times = system.dt * (np.arange(inputs.shape[1]) + system.inputs_at_end)
    labels = [each.label for each in (system.time, *system.inputs)]
    write_table(path, labels, np.column_stack([times, inputs[0]]))


def write_response(found: FrequencyResponse, path: Path) -> None:
    """As CSV, a row for each frequency, with four columns for each output and input."""
    if path.suffix.lower() == ".npz":
        _write_npz(found.to_tree(), path)
        return
    kinds = "gain", "phase [deg]", "gain_bound", "phase_bound [deg]"
    pairs = [f"{source.name} to {to.name}" for to in found.outputs for source in found.inputs]
    values = np.stack([found.gain, found.phase, found.bound, found.phase_bound], axis=-1)
    header = ["frequency", *(f"{pair} {kind}" for pair in pairs for kind in kinds)]
    write_table(path, header, np.column_stack([found.frequencies, values.reshape(len(values), -1)]))


def _write_npz(tree: Tree, path: Path) -> None:
    with replacing(path) as stream:
        np.savez(stream, **{name: each for name, each in tree.items() if each is not None})


def _write_csv(
    run: Run, path: Path, values: Floats, states: bool, sets: dict[str, Floats] | None
) -> None:
    if values.ndim == 3:
        raise InvalidInput("A batch does not fit in one table. Write it as .npz or .npy.")
    system = run.model.system
    first = {} if run.steady else {system.time: run.times}
    if sets is not None:
        first = {each: sets[each.name] for each in system.parameters}
    taken = {each.name for each in (*first, ERROR_BOUND)}
    shown = distinct(map(system.entry, range(values.shape[1])) if states else system.outputs, taken)
    header, columns = [*first, *shown], [*first.values(), values]
    if run.output_bound is not None and not states:
        header += distinct((each.bound for each in shown), taken)
        columns.append(run.output_bound)
    if run.error_bound is not None:
        header, columns = [*header, ERROR_BOUND], [*columns, run.error_bound]
    write_table(path, [each.label for each in header], np.column_stack(columns))
