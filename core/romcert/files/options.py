"""What commands take from their arguments: input signals, and parameter values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.arrays import dense_variable, is_table, read_array
from romcert.files.signal_tables import Named, names_time, read_sets, read_signal, require_times


def read_inputs(
    path: Path,
    inputs: Sequence[Named],
    dt: float,
    columns: Sequence[str] = (),
    name: str | None = None,
) -> Floats:
    """A signal from a table, or a signal or batch from an array file."""
    if is_table(path):
        return read_signal(path, len(inputs), dt, columns, inputs)
    if columns:
        raise InvalidInput(f"{path} is no table, so it has no named columns.")
    if path.suffix.lower() == ".npy":
        return read_array(path)
    from romcert.files.matrices import read_variables  # SciPy is slow to import

    variables = read_variables(path)
    signal = dense_variable(variables, path, name, prefer="inputs")
    steps = max(signal.shape[-2:][:1], default=0)
    for label, value in variables.items():
        numeric = isinstance(value, np.ndarray) and value.dtype.kind in "fiu"
        if len(variables) > 1 and names_time(label) and numeric and value.size - steps in (0, 1):
            require_times(value.ravel(), dt, f"{label} in {path}")
    return signal


def read_parameters(
    path: Path, parameters: Sequence[Named], columns: Sequence[str] = ()
) -> dict[str, Floats]:
    """The values of each in a table of sets. Only a header tells which is which."""
    if not is_table(path):
        raise InvalidInput(f"{path} is no table. Give the parameter sets as CSV, with a header.")
    if not parameters:
        raise InvalidInput(f"Every parameter has its value already, so {path} has no use.")
    values = read_sets(path, parameters, columns).T
    return {each.name: column for each, column in zip(parameters, values, strict=True)}


def read_state(given: Path) -> Floats | float:
    """One value for all entries, or a file."""
    try:
        return float(str(given))
    except ValueError:
        return read_array(given).ravel()


def named_values(pairs: Sequence[str] | None) -> dict[str, float]:
    values: dict[str, float] = {}
    for pair in pairs or ():
        name, _, text = pair.partition("=")
        if name.strip() in values:
            raise InvalidInput(f"{name.strip()!r} is given more than one value.")
        try:
            values[name.strip()] = float(text)
        except ValueError:
            raise InvalidInput(f"{pair!r} is not NAME=VALUE, with a decimal point.") from None
    return values
