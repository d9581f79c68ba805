"""A dense array from whichever kind of file the user has."""

from pathlib import Path
from typing import Any

import numpy as np

from romcert import limits
from romcert.arrays import Floats, finite
from romcert.files import npy
from romcert.files.atomic import reading
from romcert.files.banners import is_matrix_market
from romcert.files.tables import read_numbers

ARRAY_FILES = (".npy", ".npz", ".mat", ".mtx", ".mm", ".gz", ".h5", ".hdf5", ".hdf")


def is_table(path: Path) -> bool:
    return path.suffix.lower() not in ARRAY_FILES and not is_matrix_market(path)


def read_array(path: Path, name: str | None = None) -> Floats:
    """The numbers of a table, or a matrix file's variable: `name`, or its only one."""
    if is_table(path):
        return read_numbers(path, name)
    if path.suffix.lower() == ".npy":
        with reading(path):
            return finite(npy.decode(path.read_bytes(), 1)[0], str(path))
    from romcert.files.matrices import read_variables  # SciPy is slow to import

    return dense_variable(read_variables(path), path, name)


def dense_variable(
    variables: dict[str, Any], path: Path, name: str | None, prefer: str | None = None
) -> Floats:
    """`name`, `prefer`, or the only one."""
    from romcert.files.matrices import pick

    found = pick(variables, name or (prefer if prefer in variables else None), path)
    if isinstance(found, np.ndarray):
        return found
    limits.within(limits.ARRAY_BYTES, 8 * found.shape[0] * found.shape[1], f"The size of {path}")
    return found.toarray()
