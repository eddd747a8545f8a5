"""numba itself. Only a process that misses a kernel in the cache imports this."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.registry import cpu_target

from spkv.base.machine_code import MachineCode

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Sums may be reordered, which lets them vectorise; infinities keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_kept: list[Any] = []


def compile_for(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[Callable[..., Any], MachineCode | None]:
    """`function` compiled for these types, and its code unless that holds this run's addresses."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher.compile(tuple(map(numba.typeof, arguments)))
    (result,) = dispatcher.overloads.values()
    library, names = result.library, result.fndesc
    if library.has_dynamic_globals:
        return dispatcher, None
    module = library._final_module
    outside = (s.name for s in (*module.functions, *module.global_variables) if s.is_declaration)
    return dispatcher, MachineCode(
        library._get_compiled_object(),
        names.llvm_cpython_wrapper_name,
        names.env_name,
        list(result.environment.consts),
        [name for name in outside if not name.startswith("llvm.")],
    )


def callee(function: Callable[..., Any]) -> Any:
    """`function` for other compiled code to call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def type_of(operation: Any) -> Any:
    _kept.append(operation)  # numba's types refer to it only weakly
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(operation)
