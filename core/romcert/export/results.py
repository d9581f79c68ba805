"""Write a prediction, a worst case or a frequency response, in the form that a suffix names."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.export import blocks, paraview
from romcert.export.blocks import Blocks
from romcert.export.csv_text import write_table
from romcert.files.atomic import replacing
from romcert.files.documents import Tree, to_json
from romcert.model import Extremes, FrequencyResponse, Model, Run
from romcert.model.steady import parameter_sets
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
    states = states or run.outputs is None
    if sets is not None:
        arrays = {name: each for name, each in vars(run).items() if np.ndim(each) > 1}
        run = replace(run, **{name: each[:, 0] for name, each in arrays.items()})
    shape = *run.reduced.shape[:-1], run.model.state_size
    values = Blocks(shape, blocks.of_states(run))
    if run.outputs is not None and not states:
        values = Blocks.of(run.outputs)
    if path.suffix.lower() == ".csv":
        _write_csv(run, path, values, states, sets)
    elif path.suffix.lower() == ".npy":
        with replacing(path) as stream:
            values.write(stream)
    else:
        tree = run.to_tree() | ({"states": values} if states else {})
        if sets is not None:
            tree |= {"times": None, "parameters": np.column_stack([*sets.values()])}
        if states and run.error_bound is not None:
            tree["entry_bound"] = Blocks(shape, blocks.of_entry_bounds(run))
        _write_npz(tree, path)


def sets_of(model: Model, values: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """For `write_run`: the value of each parameter of a steady model, in each of these sets."""
    parameters = model.dynamics.parameters
    columns = np.atleast_2d(parameter_sets(parameters, values)).T
    return {each.name: column for each, column in zip(parameters, columns, strict=True)}


def write_extremes(extremes: Extremes, path: Path, lowest: bool = False) -> None:
    """As CSV, the input that takes the first to its highest or lowest, in a table for `predict`."""
    if path.suffix.lower() == ".json":
        with replacing(path) as stream:
            stream.write(to_json(extremes.to_tree()))
        return
    system, peaks = extremes.model.system, extremes.lowest if lowest else extremes.highest
    (inputs,) = extremes.inputs_of(peaks[:1])
    times = system.dt * (np.arange(len(inputs)) + system.inputs_at_end)
    if system.inputs_at_end and system.inputs_at_start:  # a deck would hold the first row back to 0
        pairs = zip(inputs[0], system.inputs_at_start, strict=True)
        start = [first if own is None else own for first, own in pairs]
        times, inputs = np.append(0, times), np.vstack([start, inputs])
    labels = [each.label for each in (system.time, *system.inputs)]
    write_table(path, labels, [np.column_stack([times, inputs])])


def write_response(found: FrequencyResponse, path: Path) -> None:
    """As CSV, a row for each frequency, with four columns for each output and input."""
    if path.suffix.lower() == ".npz":
        _write_npz(found.to_tree(), path)
        return
    kinds = "gain", "phase [deg]", "gain_bound", "phase_bound [deg]"
    pairs = [f"{source.name} to {to.name}" for to in found.outputs for source in found.inputs]
    values = np.stack([found.gain, found.phase, found.bound, found.phase_bound], axis=-1)
    header = ["frequency", *(f"{pair} {kind}" for pair in pairs for kind in kinds)]
    rows = np.column_stack([found.frequencies, values.reshape(len(values), -1)])
    write_table(path, header, [rows])


def _write_npz(tree: Tree, path: Path) -> None:
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, value in ((name, each) for name, each in tree.items() if each is not None):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(value, Blocks):
                    value.write(member)
                else:
                    np.save(member, value)


def _write_csv(
    run: Run, path: Path, values: Blocks, states: bool, sets: dict[str, Floats] | None
) -> None:
    if len(values.shape) == 3:
        raise InvalidInput("A batch does not fit in one table. Write it as .npz or .npy.")
    system = run.model.system
    first = {} if run.steady else {system.time: run.times}
    if sets is not None:
        first = {each: sets[each.name] for each in system.parameters}
    taken = {each.name for each in (*first, ERROR_BOUND)}
    shown = distinct(map(system.entry, range(values.shape[1])) if states else system.outputs, taken)
    header, after = [*first, *shown], []
    if run.output_bound is not None and not states:
        header += distinct((each.bound for each in shown), taken)
        after.append(run.output_bound)
    if run.error_bound is not None:
        header, after = [*header, ERROR_BOUND], [*after, run.error_bound]
    write_table(path, [each.label for each in header], values.between([*first.values()], after))
