"""`.npy` arrays from untrusted sources: numbers only, and never larger than their bytes."""

import io
import math
from functools import lru_cache
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from romcert.errors import InvalidInput

Buffer = bytes | bytearray | memoryview
_LONGEST_HEADER = 10_240
"""NumPy itself refuses a header of over 10,000 bytes."""


def header(array: NDArray[Any]) -> bytes:
    """The bytes that precede the data of a C-contiguous `array`."""
    stream = io.BytesIO()
    npy_format.write_array_header_1_0(stream, npy_format.header_data_from_array_1_0(array))
    return stream.getvalue()


def encode(*arrays: NDArray[Any]) -> list[Buffer]:
    """The pieces of these arrays as `.npy` files back to back. The data is not copied."""
    pieces: list[Buffer] = []
    for array in arrays:
        packed = np.asarray(array, order="C")
        pieces += [header(packed), packed.reshape(-1).view(np.uint8).data]
    return pieces


def read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, Fortran order and type of the array that starts here."""
    start = stream.read(10)
    start += b"" if start[6:8] == b"\1\0" else stream.read(2)
    return _parsed(start + stream.read(min(int.from_bytes(start[8:], "little"), _LONGEST_HEADER)))


@lru_cache(256)
def _parsed(head: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """NumPy compiles it as Python, which takes as long as a short prediction."""
    stream = io.BytesIO(head)
    try:
        first = npy_format.read_magic(stream) == (1, 0)
        read = npy_format.read_array_header_1_0 if first else npy_format.read_array_header_2_0
        shape, fortran, dtype = read(stream)
    except (ValueError, TypeError, SyntaxError, IndexError, RecursionError, TokenError) as error:
        raise InvalidInput(f"This is not a .npy array: {error}") from None
    if dtype.kind not in "fiub":
        raise InvalidInput(f"A .npy array holds {dtype}; only real numbers are read.")
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > 2**48 or len(shape) > 8:
        raise InvalidInput(f"A .npy array has the impossible shape {shape}.")
    return shape, fortran, dtype


def decode(body: Buffer, count: int) -> list[NDArray[Any]]:
    """Views of the `count` arrays that `body` holds back to back."""
    rest = memoryview(body)
    arrays = []
    for _ in range(count):
        stream = io.BytesIO(rest[:_LONGEST_HEADER])
        shape, fortran, dtype = read_header(stream)
        start = stream.tell()
        end = start + math.prod(shape) * dtype.itemsize
        if end > len(rest):
            raise InvalidInput(f"A .npy array of shape {shape} is cut short.")
        flat = np.frombuffer(rest[start:end], dtype)
        arrays.append(flat.reshape(shape, order="F" if fortran else "C"))
        rest = rest[end:]
    if len(rest):
        raise InvalidInput(f"{len(rest)} stray bytes follow the {count} .npy array(s) expected.")
    return arrays
