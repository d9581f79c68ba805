"""What commands take from their arguments: input signals, and parameter values."""

from collections.abc import Sequence
from pathlib import Path

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.arrays import is_table, read_array
from romcert.files.signal_tables import names_time, read_signal, require_times


def read_inputs(
    path: Path, input_size: int, dt: float, columns: Sequence[str] = (), name: str | None = None
) -> Floats:
    """A signal from a table, or a signal or batch from an array file."""
    if is_table(path):
        return read_signal(path, input_size, dt, columns)
    if columns:
        raise InvalidInput(f"{path} is no table, so it has no named columns.")
    if path.suffix.lower() in (".npz", ".mat"):
        from romcert.files.matrices import read_variables  # SciPy is slow to import

        for label in filter(names_time, read_variables(path).keys() - {name}):
            require_times(read_array(path, label).ravel(), dt, f"{label} in {path}")
    return read_array(path, name, prefer="inputs")


def read_state(given: Path) -> Floats | float:
    """One value for all entries, or a file."""
    try:
        return float(str(given))
    except ValueError:
        return read_array(given).ravel()


def named_values(pairs: Sequence[str] | None) -> dict[str, float]:
    values = {}
    for pair in pairs or ():
        name, _, text = pair.partition("=")
        try:
            values[name.strip()] = float(text)
        except ValueError:
            raise InvalidInput(f"{pair!r} is not NAME=VALUE, with a decimal point.") from None
    return values
