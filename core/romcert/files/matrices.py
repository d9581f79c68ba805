"""Matrices as engineers exchange them: MATLAB, NumPy, HDF5 and Matrix Market files.

SciPy and h5py are slow to import, so only the readers that need them do.
"""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from romcert import limits
from romcert.arrays import Floats, finite
from romcert.errors import InvalidInput
from romcert.files import documents, npy
from romcert.files.atomic import reading
from romcert.files.matrix_market import is_matrix_market, read_matrix_market

if TYPE_CHECKING:
    from scipy import sparse

AnyMatrix: TypeAlias = "Floats | sparse.csr_array[np.float64]"


def holds_matrices(path: Path) -> bool:
    """By its name, or by the banner of a Matrix Market file."""
    return path.suffix.lower() in (*_READERS, ".gz") or is_matrix_market(path)


def read_matrix(path: Path, name: str | None = None) -> AnyMatrix:
    """The matrix called `name` in a file or, with no name, the only one."""
    return pick(read_variables(path), name, path)


def read_variables(path: Path, *, mapped: bool = False) -> dict[str, Any]:
    """The variables of a file, unchecked. A file of one nameless matrix names it by its stem.

    Fields of a MATLAB struct appear as `struct.field`, and HDF5 datasets as `group/name`. If
    `mapped`, HDF5 datasets that are stored in one piece stay on disk.
    """
    named = Path(path.name.lower().removesuffix(".gz")).suffix
    suffix = ".mtx" if is_matrix_market(path) else named
    if suffix not in _READERS:
        raise InvalidInput(f"{path} is not a matrix file: use one of {', '.join(_READERS)}.")
    with reading(path):
        path.open("rb").close()
    try:
        read = _READERS[suffix]
        return _hdf5(path, mapped) if read is _hdf5 else read(path)
    except Exception as error:  # on a damaged file, SciPy and h5py raise a dozen kinds
        kind = type(error) if isinstance(error, InvalidInput) else InvalidInput
        raise kind(f"Cannot read {path} as a {suffix} file: {error}") from None


def pick(variables: dict[str, Any], name: str | None, path: Path) -> AnyMatrix:
    """One of the `variables` of `path`, as finite float64 values, sparse if it was stored so."""
    if name is None and len(variables) == 1:
        (name,) = variables
    if name is None or name not in variables:
        problem = "needs the name of one variable" if name is None else f"has no variable {name!r}"
        raise InvalidInput(f"{path} {problem}. It holds: {', '.join(variables) or 'nothing'}.")
    value, label = variables[name], f"{name} in {path}"
    if not hasattr(value, "tocsr"):
        return finite(value, label)
    from scipy import sparse

    limits.within(limits.STATE_SIZE, max(value.shape), f"The size of {label}")
    try:
        if hasattr(value, "check_format"):
            value.check_format()  # compiled loops trust the indices
    except ValueError as error:
        raise InvalidInput(f"{label} is damaged: {error}.") from None
    finite(value.data, f"The list of entries of {label}")
    return sparse.csr_array(value.astype(np.float64))


def _matlab(path: Path) -> dict[str, Any]:
    import scipy.io

    if scipy.io.matlab.matfile_version(str(path))[0] == 2:
        return _matlab_73(path)
    found: dict[str, Any] = {}
    for name, value in scipy.io.loadmat(path, spmatrix=False).items():
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
            fields = zip(value.dtype.names, value.item(), strict=True)
            found |= {f"{name}.{field}": content for field, content in fields}
        elif not name.startswith("__"):
            found[name] = value
    return found


def _matlab_73(path: Path) -> dict[str, Any]:
    from scipy import sparse

    h5py = _h5py()
    found: dict[str, Any] = {}

    def visit(key: str, node: Any) -> None:
        name = key.replace("/", ".")
        if key.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
            return
        if "MATLAB_sparse" in node.attrs:
            starts = _loaded(node["jc"]).astype(np.int64)
            rows = _loaded(node["ir"]).astype(np.int64) if "ir" in node else np.empty(0, np.int64)
            values: Any = _loaded(node["data"]) if "data" in node else np.empty(0)
            if values.dtype.names:
                values = values["real"] + 1j * values["imag"]
            shape = (int(node.attrs["MATLAB_sparse"]), len(starts) - 1)
            found[name] = sparse.csc_array((values, rows, starts), shape=shape)
        elif node.attrs.get("MATLAB_empty"):
            found[name] = np.empty((0, 0))
        elif isinstance(node, h5py.Dataset) and node.attrs.get("MATLAB_class") != b"char":
            found[name] = np.transpose(_loaded(node))  # MATLAB stores columns first

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return found


def _hdf5(path: Path, mapped: bool = False) -> dict[str, Any]:
    h5py = _h5py()
    found: dict[str, Any] = {}

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.dtype.kind in "fiubc":
            offset = node.id.get_offset() if mapped and node.ndim > 1 else None
            if offset and node.dtype.kind == "f" and node.id.get_storage_size() == node.nbytes:
                found[name] = np.memmap(path, node.dtype, "r", offset, node.shape)
            else:
                found[name] = np.asarray(_loaded(node))

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return found


def _h5py() -> Any:
    try:
        import h5py
    except ImportError:
        raise InvalidInput("this needs h5py: pip install 'romcert[hdf5]'.") from None
    return h5py


def _loaded(dataset: Any) -> Any:
    limits.within(limits.ARRAY_BYTES, dataset.nbytes, f"The size of {dataset.name} in bytes")
    if dataset.external or dataset.is_virtual:
        raise InvalidInput(f"{dataset.name} is stored in another file.")
    return dataset[()]


def _npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if {"format.npy", "shape.npy", "data.npy"} <= sizes.keys():  # scipy.sparse.save_npz
        from scipy import sparse

        limits.within(limits.ARRAY_BYTES, sum(sizes.values()), "The unpacked size in bytes")
        return {path.stem: sparse.load_npz(path)}
    with path.open("rb") as stream:
        return documents.read_arrays(stream)


_READERS: dict[str, Callable[[Path], dict[str, Any]]] = {
    ".mat": _matlab,
    ".npz": _npz,
    ".npy": lambda path: {path.stem: npy.decode(path.read_bytes(), 1)[0]},
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], _hdf5),
    **dict.fromkeys(
        [".mtx", ".mm"], lambda path: {path.name.split(".")[0]: read_matrix_market(path)}
    ),
}
