"""A dense array from whichever kind of file the user has."""

from pathlib import Path
from typing import Any

import numpy as np

from romcert import limits
from romcert.arrays import Floats
from romcert.files.matrices import holds_matrices, pick, read_variables
from romcert.files.tables import read_numbers


def is_table(path: Path) -> bool:
    return not holds_matrices(path)


def read_array(path: Path, name: str | None = None, *, sized: bool = False) -> Floats:
    """A table's numbers, as `read_numbers`, or a matrix file's variable: `name` or its only one."""
    if is_table(path):
        return read_numbers(path, name, sized=sized)
    return dense_variable(read_variables(path), path, name)


def dense_variable(
    variables: dict[str, Any], path: Path, name: str | None, prefer: str | None = None
) -> Floats:
    """`name`, `prefer`, or the only one."""
    found = pick(variables, name or (prefer if prefer in variables else None), path)
    if isinstance(found, np.ndarray):
        return found
    limits.within(limits.ARRAY_BYTES, 8 * found.shape[0] * found.shape[1], f"The size of {path}")
    return found.toarray()
