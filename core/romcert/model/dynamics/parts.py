"""The functions that compiled loops are made of.

Numba would optimise each and turn it into machine code, only to do both again in every loop that
calls it. That would take a third of a user's first prediction.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import types
from numba.core import codegen, compiler, targetconfig
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin

Part = TypeVar("Part", bound=Callable[..., Any])

_NAMES: Counter[tuple[str, str]] = Counter()


class _Unoptimised(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def called(part: Part) -> Part:
    """For a large one."""
    return _registered(part, inline=False)


def inlined(part: Part) -> Part:
    """For a small one."""
    return _registered(part, inline=True)


def _registered(part: Part, inline: bool) -> Part:
    # Loops that other processes have cached are linked by name, so each closure needs its own.
    _NAMES[name := (part.__module__, part.__qualname__)] += 1
    part.__qualname__ += f"_{_NAMES[name]}"

    class Typing(templates.AbstractTemplate):
        key = part

        def generic(self, arguments: Any, _: Any) -> Any:
            return _translated(part, inline, tuple(map(types.unliteral, arguments))).signature

    def lower(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        found = _translated(part, inline, signature.args)
        context.add_linking_libs([found.library])
        return context.call_internal(builder, found.fndesc, signature, given)

    templates.infer_global(part, types.Function(templates.infer(Typing)))
    lower_builtin(part, types.VarArg(types.Any))(lower)
    return part


@cache
def _translated(part: Callable[..., Any], inline: bool, arguments: tuple[Any, ...]) -> Any:
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.forceinline, flags.error_model = False, inline, "numpy"
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = cast(Any, _Unoptimised)(contexts[1].codegen(), part.__name__)
    with targetconfig.ConfigStack().enter(flags.copy()):
        return compiler.compile_extra(*contexts, part, arguments, None, flags, {}, library)
