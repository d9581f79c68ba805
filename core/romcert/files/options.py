"""What commands take from their arguments: input signals, and parameter values."""

from collections.abc import Sequence
from pathlib import Path

from romcert.arrays import Floats
from romcert.errors import InvalidInput
from romcert.files.arrays import is_table, read_array
from romcert.files.signal_tables import read_signal


def read_inputs(
    path: Path, input_size: int, dt: float, columns: Sequence[str] = (), name: str | None = None
) -> Floats:
    """A signal from a table, or a signal or batch from an array file."""
    if is_table(path):
        return read_signal(path, input_size, dt, columns)
    if columns:
        raise InvalidInput(f"{path} is no table, so it has no named columns.")
    return read_array(path, name, prefer="inputs")


def named_values(pairs: Sequence[str] | None) -> dict[str, float]:
    values = {}
    for pair in pairs or ():
        name, _, text = pair.partition("=")
        try:
            values[name.strip()] = float(text)
        except ValueError:
            raise InvalidInput(f"{pair!r} is not NAME=VALUE, with a decimal point.") from None
    return values
