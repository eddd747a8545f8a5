"""Running a kernel that an earlier process compiled, without importing numba.

The code needs only LLVM's linker and three small C modules of numba's, which load by themselves.
"""

import ctypes
import pickle
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

_HELPERS, _FUNCTIONS, _MEMORY = "_helperlib", "_dynfunc", "core.runtime._nrt_python"

# Kernels unpickle the class of each array that they return, and numba's routine for that imports
# numba. This one runs no Python code, in which a pending signal could strike halfway.
_THEIR_UNPICKLE, _OUR_UNPICKLE = "numba_unpickle", "spkv__unpickle"  # of equal length
_loads = cache(pickle.loads)
_UNPICKLE = f"""
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare ptr @PyObject_CallOneArg(ptr, ptr)
declare void @Py_DecRef(ptr)
define ptr @{_OUR_UNPICKLE}(ptr %data, i32 %size, ptr %hash) {{
  %length = sext i32 %size to i64
  %bytes = call ptr @PyBytes_FromStringAndSize(ptr %data, i64 %length)
  %value = call ptr @PyObject_CallOneArg(ptr inttoptr (i64 {id(_loads)} to ptr), ptr %bytes)
  call void @Py_DecRef(ptr %bytes)
  ret ptr %value
}}
"""

_engines: list[Any] = []  # each owns the memory of its code


class MachineCode(NamedTuple):
    object_file: bytes
    entry: str  # the function that Python calls
    environment: str  # the variable through which that finds `constants`
    constants: list[Any]
    imports: list[str]  # symbols that the process must provide


def link(code: MachineCode) -> Callable[..., Any] | None:
    """The kernel as a Python function, or None if it needs more of numba."""
    functions = _start_runtime()
    if not all(map(llvm.address_of_symbol, code.imports)):
        return None
    object_file = code.object_file.replace(_THEIR_UNPICKLE.encode(), _OUR_UNPICKLE.encode())
    engine = _new_engine("")
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    environment = functions.Environment({})
    environment.consts.extend(code.constants)
    slot = engine.get_global_value_address(code.environment)
    ctypes.c_void_p.from_address(slot).value = id(environment)
    address = engine.get_function_address(code.entry)
    return functions.make_function(sys.modules[__name__], "kernel", "", address, environment, None)


def runtime_files() -> list[Path]:
    """Files that tell one build of numba from another."""
    return [_numba_folder() / "_version.py", *map(_extension_file, (_HELPERS, _FUNCTIONS, _MEMORY))]


@cache
def _start_runtime() -> Any:
    """Give LLVM the symbols that numba would, and return the module that makes functions."""
    helpers, functions, memory = map(_load_extension, (_HELPERS, _FUNCTIONS, _MEMORY))
    # numba makes this choice when it loads, by when arrays from cached kernels may be alive.
    memory.memsys_use_cpython_allocator()
    for name, address in (helpers.c_helpers | functions.c_helpers).items():
        llvm.add_symbol(f"numba_{name}", address)
    for name, address in memory.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    engine = _new_engine(_UNPICKLE)
    engine.finalize_object()
    llvm.add_symbol(_OUR_UNPICKLE, engine.get_function_address(_OUR_UNPICKLE))
    return functions


def _new_engine(source: str) -> Any:
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
    _engines.append(llvm.create_mcjit_compiler(llvm.parse_assembly(source), machine))
    return _engines[-1]


def _load_extension(name: str) -> Any:
    if loaded := sys.modules.get(full_name := f"numba.{name}"):
        return loaded
    spec = spec_from_file_location(full_name, _extension_file(name))
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    sys.modules.pop(full_name, None)  # so that numba, if it comes later, imports it as its own
    return module


def _extension_file(name: str) -> Path:
    names = (_numba_folder() / (name.replace(".", "/") + suffix) for suffix in EXTENSION_SUFFIXES)
    return next(filter(Path.exists, names))


@cache
def _numba_folder() -> Path:
    spec = find_spec("numba")
    assert spec and spec.origin
    return Path(spec.origin).parent
