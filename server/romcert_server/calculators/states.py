"""A calculator's work on uploaded initial states."""

from pathlib import Path

from romcert.arrays import Vector, finite
from romcert.errors import InvalidInput
from romcert.files import npy
from romcert.files.signal_tables import UPLOAD_BYTES
from romcert.files.tables import Table, about, parse_table
from romcert.initial_states import states_in
from romcert.limits import within
from romcert.model import Model
from romcert_server.calculators.models import loaded
from romcert_server.calculators.parcels import Parcel, Result


def refuse_other_starts(model: Model) -> None:
    if model.system.steady or not model.frame.restarts:
        raise InvalidInput("This model takes no other initial state.")


def read(path: Path, file: Parcel, name: str) -> Result:
    refuse_other_starts(model := loaded(path))
    within(UPLOAD_BYTES, file.size, f"The size of {name} in bytes")
    is_array = name.lower().endswith(".npy")
    table = None if is_array else parse_table(name, file.read(), None, UPLOAD_BYTES)
    with about(name):
        values, note = _in_array(file) if table is None else _in_table(table, model)
        if len(values) != model.state_size:
            raise InvalidInput(
                f"it holds {len(values):,} values, and the state has {model.state_size:,} entries."
            )
    return Result.of_tree({"initial_state": values, "note": note})


def _in_array(file: Parcel) -> tuple[Vector, str]:
    values = finite(npy.decode(file.read(), 1)[0], "it")
    if values.squeeze().ndim > 1:
        raise InvalidInput(f"its array has the shape {values.shape}. Save the state as a vector.")
    return values.ravel(), ""


def _in_table(table: Table, model: Model) -> tuple[Vector, str]:
    """A column of node numbers could give another order, so there may be none."""
    if len(table.data_columns) > 1:
        raise InvalidInput("it has several columns. Keep the values alone, in the state's order.")
    values, note = states_in(table, model.system.fields)
    return values[:, 0], note
