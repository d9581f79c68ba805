"""How loops are compiled, and loaded from Numba's cache without starting its compiler.

Before it reads the cache, Numba imports all that it can compile, and SciPy with that. This takes
as long as the rest of a short program, and finished machine code needs only the allocator.

Most loops are given their memory. Without Numba's allocator they compile in half the time, and
count no references.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Loop = TypeVar("Loop", bound=Callable[..., Any])
Answer = TypeVar("Answer")
Known = TypeVar("Known", bound=tuple[Any, ...])

_ENTRIES: dict[Any, Callable[..., Any]] = {}
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache(FunctionCache):
    _cache_file: Any
    _load_overload: Any
    _save_overload: Any

    def __init__(self, loop: Callable[..., Any]) -> None:
        cast(Any, super()).__init__(loop)
        # Numba watches only the loop's own file, and not those of the parts that it is made of.
        self._cache_file._source_stamp = self._cache_file._source_stamp, _shared_source()

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk, or a quota
            self._save_overload(signature, compiled)


@cache
def _shared_source() -> int:
    folder = Path(__file__).parent
    sources = [each.read_bytes() for each in sorted(folder.parent.glob("*/*.py"))]
    parts = [each for each in sources if b"\n@inlined" in each or b"\nfrom numba" in each]
    return zlib.crc32(b"".join(parts))


def compiled(loop: Loop, allocates: bool = False) -> Loop:
    """Like `njit(cache=True, nogil=True)`. With no folder to write in, each process compiles."""
    dispatcher: Any = cast(Any, njit)(nogil=True, _nrt=allocates, **_OPTIONS)(loop)
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(loop)
    return cast(Loop, dispatcher)


def allocating(loop: Loop) -> Loop:
    """The same for a loop that makes arrays."""
    return compiled(loop, allocates=True)


def pinned(loop: Callable[..., Answer], *first: Any) -> Callable[..., Answer]:
    """The loop with its first arguments, which have the same types for all models.

    The others must be batches, as `loop_array` gives them. Finding their types again at each call
    would take a quarter of a session's step.
    """
    if loop not in _ENTRIES:
        dispatcher: Any = loop
        batches = [np.empty((1, 1, 1))] * (dispatcher.py_func.__code__.co_argcount - len(first))
        _ENTRIES[loop] = dispatcher.compile(tuple(map(dispatcher.typeof_pyval, (*first, *batches))))
    return partial(_ENTRIES[loop], *first)


def bare(known: Known) -> Known:
    """As plain tuples, whose types Numba finds in half the time. The loops unpack them."""
    return cast(Known, tuple(bare(each) if isinstance(each, tuple) else each for each in known))
