"""The file of `predict --history`: the states up to a run's start, and the inputs between them."""

from pathlib import Path

import numpy as np

from romcert.arrays import Floats
from romcert.files.arrays import dense_variable, is_table
from romcert.files.columns import Columns
from romcert.files.matrices import read_variables
from romcert.files.tables import about, read_table
from romcert.initial_states import read_states
from romcert.model import Model


def read_history(path: Path, model: Model) -> dict[str, Floats]:
    """From the variables `states` and `inputs`, from columns with the model's names, or from
    nothing but states."""
    if is_table(path):
        return _by_name(path, model) or {"states": read_states(path, model.system.fields)}
    variables = read_variables(path)
    found = {"states": dense_variable(variables, path, None, prefer="states")}
    if "inputs" in variables and len(variables) > 1:
        found["inputs"] = dense_variable(variables, path, "inputs")
    return found


def _by_name(path: Path, model: Model) -> dict[str, Floats]:
    """Nothing, unless a column is headed as the first entry is in a prediction's table."""
    entries, inputs = [*map(model.system.entry, range(model.state_size))], model.system.inputs
    columns = Columns(read_table(path), [each.name for each in (*entries, *inputs)])
    with about(path):
        if columns.find(entries[0].name) is None:
            return {}
        driven = any(columns.find(each.name) is not None for each in inputs)
        wanted = [*entries, *inputs] if driven else entries
        values, _ = columns.values(columns.of(wanted), wanted)
    states, loads = np.hsplit(values, [len(entries)])
    return {"states": states} | ({"inputs": loads} if driven else {})
