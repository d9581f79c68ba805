"""A dense array from whichever kind of file the user has."""

from pathlib import Path

from scipy import sparse

from romcert import limits
from romcert.arrays import Floats
from romcert.files.matrices import read_matrix
from romcert.files.tables import read_table

TABLES = (".csv", ".tsv", ".txt", ".dat", ".tab", "")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLES


def read_array(path: Path, name: str | None = None) -> Floats:
    """The numbers of a text table, or the variable `name` of a matrix file."""
    if is_table(path):
        return read_table(path).values
    found = read_matrix(path, name)
    if not isinstance(found, sparse.csr_array):
        return found
    limits.within(limits.ARRAY_BYTES, 8 * found.shape[0] * found.shape[1], f"The size of {path}")
    return found.toarray()
