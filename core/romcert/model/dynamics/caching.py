"""Load compiled loops from Numba's cache without starting its compiler.

Before it reads the cache, Numba imports all that it can compile, and SciPy with that. This takes
as long as the rest of a short program, and finished machine code needs only the allocator.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Loop = TypeVar("Loop", bound=Callable[..., Any])


class _Cache(FunctionCache):
    _load_overload: Any
    _save_overload: Any

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk, or a quota
            self._save_overload(signature, compiled)


def compiled(loop: Loop) -> Loop:
    """Like `njit(cache=True, nogil=True)`. With no folder to write in, each process compiles."""
    dispatcher: Any = njit(nogil=True)(loop)
    with suppress(RuntimeError):
        dispatcher._cache = cast(Any, _Cache)(loop)
    return cast(Loop, dispatcher)
