"""Write a prediction as CSV, NPY or NPZ."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.atomic import replacing
from romcert.files.documents import Tree
from romcert.files.tables import write_table
from romcert.model import Run
from romcert.system import ERROR_BOUND, distinct

SUFFIXES = (".csv", ".npy", ".npz")


def require_known(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InvalidInput(f"A prediction is written as {', '.join(SUFFIXES)}, not {path.name!r}.")


def write_run(run: Run, path: Path, states: bool, sets: dict[str, Floats] | None = None) -> None:
    """A model without outputs gives its states. NPY holds only those values, with no bound.

    A steady run has one row for each of its `sets` of parameters, which take the place of time.
    """
    if sets is not None:
        arrays = {name: each for name, each in vars(run).items() if np.ndim(each) > 1}
        run = replace(run, **{name: each[:, 0] for name, each in arrays.items()})
    states = states or run.outputs is None
    values = run.states() if states or run.outputs is None else run.outputs
    if path.suffix.lower() == ".csv":
        _write_csv(run, path, values, states, sets)
        return
    with replacing(path) as stream:
        if path.suffix.lower() == ".npy":
            np.save(stream, values)
        else:
            tree: Tree = run.to_tree() | ({"states": values} if states else {})
            if sets is not None:
                tree |= {"times": None, "parameters": np.column_stack([*sets.values()])}
            np.savez(stream, **{name: each for name, each in tree.items() if each is not None})


def _write_csv(
    run: Run, path: Path, values: Floats, states: bool, sets: dict[str, Floats] | None
) -> None:
    if values.ndim == 3:
        raise InvalidInput("A batch does not fit in one table. Write it as .npz or .npy.")
    system = run.model.system
    first = (
        {system.time: run.times}
        if sets is None
        else {each: sets[each.name] for each in system.parameters}
    )
    taken = {each.name for each in (*first, ERROR_BOUND)}
    shown = distinct(map(system.entry, range(values.shape[1])) if states else system.outputs, taken)
    header, columns = [*first, *shown], [*first.values(), values]
    if run.output_bound is not None and not states:
        header += distinct((each.bound for each in shown), taken)
        columns.append(run.output_bound)
    if run.error_bound is not None:
        header, columns = [*header, ERROR_BOUND], [*columns, run.error_bound]
    write_table(path, [each.label for each in header], np.column_stack(columns))
