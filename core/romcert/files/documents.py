"""A tree of JSON values and arrays, as JSON or as NPZ. Models and job specs both travel so.

In JSON an array is nested lists. In NPZ it is a member named by its path in the tree, such as
`certificate/residual`, and the member `document` holds the rest as UTF-8 JSON, with
`{"array": path}` in each array's place.
"""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from romcert import limits
from romcert.errors import InvalidInput
from romcert.files import npy

Tree = dict[str, Any]
NPZ = "application/x-npz"
_PIECE_BYTES = 2**18
"""An archive hands over a copy of what is read, which should stay in the cache."""


def to_json(tree: Mapping[str, Any]) -> bytes:
    return json.dumps(tree, default=lambda array: array.tolist(), allow_nan=False).encode()


def from_json(text: bytes) -> Tree:
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"This is not JSON: {error}.") from None
    if not isinstance(tree, dict):
        raise InvalidInput(f"Expected a JSON object, not a {type(tree).__name__}.")
    return tree


def plain(tree: Mapping[str, Any]) -> Tree:
    """`tree` with lists for its arrays, as JSON would give it back."""
    try:
        return from_json(to_json(tree))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"This cannot be held in JSON: {error}.") from None


def write_npz(tree: Mapping[str, Any], stream: IO[bytes]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(node: Any, path: str) -> Any:
        if not isinstance(node, np.ndarray):
            return _map_children(node, path, set_aside)
        arrays[path] = node
        return {"array": path}

    document = np.frombuffer(to_json(set_aside(tree, "")), np.uint8)
    np.savez(stream, document=document, **arrays)


def to_npz(tree: Mapping[str, Any]) -> bytes:
    stream = io.BytesIO()
    write_npz(tree, stream)
    return stream.getvalue()


def from_npz(content: bytes) -> Tree:
    return read_npz(io.BytesIO(content))


def read_npz(stream: IO[bytes]) -> Tree:
    arrays = read_arrays(stream)
    if "document" not in arrays:
        raise InvalidInput("This .npz file was not written by romcert: it has no `document`.")

    def put_back(node: Any, path: str) -> Any:
        if node.__class__ is dict and node.get("array") == path and path in arrays:
            return arrays[path]
        return _map_children(node, path, put_back)

    try:
        tree: Tree = put_back(from_json(arrays.pop("document").tobytes()), "")
    except RecursionError:
        raise InvalidInput("The document is nested too deeply.") from None
    return tree


def read_arrays(stream: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Every array of an `.npz` file, refused before unpacking if too large."""
    try:
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            unpacked = sum(member.file_size for member in members)
            limits.within(limits.ARRAY_BYTES, unpacked, "The unpacked size in bytes")
            return {m.filename.removesuffix(".npy"): _read_member(archive, m) for m in members}
    except InvalidInput:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InvalidInput(f"This is not a readable .npz file: {error}.") from None


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        shape, fortran, dtype = npy.read_header(stream)
        size = math.prod(shape) * dtype.itemsize
        data = np.empty(min(size, member.file_size), np.uint8)
        pieces = (data.data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
        if sum(map(cast(io.BufferedIOBase, stream).readinto, pieces)) < size:
            raise InvalidInput(f"The array {member.filename!r} of shape {shape} is cut short.")
        return np.ndarray(shape, dtype, data, order="F" if fortran else "C")


def _map_children(node: Any, path: str, visit: Callable[[Any, str], Any]) -> Any:
    prefix = f"{path}/" if path else ""
    if isinstance(node, Mapping):
        return {key: visit(child, f"{prefix}{key}") for key, child in node.items()}
    if isinstance(node, list | tuple):
        return [visit(child, f"{prefix}{index}") for index, child in enumerate(node)]
    return node
