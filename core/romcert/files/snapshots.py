"""Files of stored states, which may be larger than memory."""

import mmap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from romcert.arrays import Floats, Matrix, finite, real
from romcert.errors import InvalidInput


def open_snapshots(path: Path) -> Floats:
    """The array in a `.npy` file, which stays on disk."""
    try:
        states: Floats = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InvalidInput(f"Cannot read {path}: {error}.") from None
    real(states[:0] if states.ndim else states, str(path))
    return states


def stored_chunks(states: Floats, rows: int, name: str) -> Iterator[Matrix]:
    """Finite float64 copies of `rows` states at a time. Pages of a file are let go once read."""
    for start in range(0, len(states), rows):
        yield finite(np.array(states[start : start + rows]), f"{name}, from row {start},")
        mapping = getattr(states, "_mmap", None)
        if isinstance(states, np.memmap) and states.mode == "r" and hasattr(mapping, "madvise"):
            states._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]
