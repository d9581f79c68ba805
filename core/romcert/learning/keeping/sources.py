"""A digest of a solver's own Python, which changes when its author edits it.

It covers the code that the solver reaches, and the numbers that this code reads and never writes.
Arrays, lists, dicts and texts are left out: they are buffers, counters and temporary folders as
often as they are settings. An edit of those shows when answers are asked again.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

Named = tuple[str, Any]
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(solver: object) -> str:
    facts, written, seen = list[tuple[str, str]](), set[str](), dict[int, object]()
    waiting: list[Named] = [("", type(solver)), *getattr(solver, "__dict__", {}).items()]
    for name, value in waiting:
        if isinstance(value, Number):
            facts.append((name, repr(value)))
        elif isinstance(value, CodeType):
            facts.append(("", _text(value)))
            written.update(_written(value))
        elif id(value) not in seen:
            seen[id(value)] = value
            waiting += _parts(name, value)
    settings = [fact for fact in facts if fact[0] not in written]
    return hashlib.sha256(repr(settings).encode()).hexdigest()


def _parts(name: str, value: Any) -> Iterator[Named]:
    own = dict(getattr(value, "__dict__", {}))
    if "__wrapped__" in own:  # by Numba, a cache or a decorator
        yield name, own["__wrapped__"]
    if isinstance(value, tuple):
        yield from ((name, each) for each in value)
    elif isinstance(value, dict):
        yield from ((name, each) for each in value.values() if callable(each))
    elif isinstance(value, partial):
        yield name, (value.func, value.args, *value.keywords.values())
    elif isinstance(value, MethodType):
        yield name, (value.__func__, value.__self__)
    elif isinstance(value, staticmethod | classmethod | property):
        yield name, value.fget if isinstance(value, property) else value.__func__
    elif isinstance(value, FunctionType):
        yield from _of_function(value) if _is_users(value.__module__) else ()
    elif isinstance(value, ModuleType):
        yield from own.items() if _is_users(value.__name__) else ()
    elif isinstance(value, type):
        yield from [*own.items(), ("", value.__bases__)] if _is_users(value.__module__) else ()
    elif _is_users(type(value).__module__):
        yield from [*own.items(), ("", type(value))]


def _of_function(function: FunctionType) -> Iterator[Named]:
    yield "", (function.__defaults__, *(function.__kwdefaults__ or {}).values())
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            yield name, cell.cell_contents
    codes, known = [function.__code__], function.__globals__
    for code in codes:
        yield "", code
        yield from ((name, known[name]) for name in code.co_names if name in known)
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]


def _is_users(module: str | None) -> bool:
    """Not of an installed package. A notebook has no file."""
    if module is None or module.startswith("romcert") or module in sys.builtin_module_names:
        return False
    return not (getattr(sys.modules.get(module), "__file__", None) or "").startswith(_INSTALLED)


def _text(code: CodeType) -> str:
    """Without its lines' numbers, and the same in every process."""
    literals = [
        sorted(map(repr, each)) if isinstance(each, frozenset) else each
        for each in code.co_consts
        if not isinstance(each, CodeType)
    ]
    return repr((code.co_code, code.co_names, literals))


def _written(code: CodeType) -> list[str]:
    stores = () if code.co_name == "__init__" else ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    return [each.argval for each in dis.get_instructions(code) if each.opname in stores]
