"""Compiled loops, with a cache that many jobs on unlike machines can share.

Importing numba takes longer than all the rest of a stage's start-up, so the cache holds finished
machine code, and only a process that finds none imports `compiler`.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numpy as np
import xxhash

from spkv import __version__
from spkv.base.errors import UserError
from spkv.base.machine_code import MachineCode, link, runtime_files

Function = TypeVar("Function", bound=Callable[..., Any])

if os.environ.get("NUMBA_DISABLE_JIT", "") not in ("", "0"):
    raise UserError("spkv's inner loops run only when compiled; unset NUMBA_DISABLE_JIT")

_HOST_FEATURES = llvm.get_host_cpu_features().flatten()
_IS_HOST = (
    os.environ.keys().isdisjoint({"NUMBA_CPU_NAME", "NUMBA_ENABLE_AVX"})
    and llvm.get_host_cpu_name() != "nocona"  # a virtual CPU's name, for which numba drops AVX
)
# What compiled code may use, as in "+avx2". For another CPU than this, only what is listed.
CPU_FEATURES = set(os.getenv("NUMBA_CPU_FEATURES", _HOST_FEATURES if _IS_HOST else "").split(","))

_loading = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile a module's function on first use. It runs without Python's lock.

    Arguments are arrays, numbers, None and tuples of these, given by position.
    """
    return cast(Function, _Kernel(function))


def inlined(function: Function) -> Function:
    """Marks a function that only kernels call. It is compiled and cached as part of them."""
    return kernel(function)


def intrinsic(name: str) -> Any:
    """Stands in for the operation of that name in `intrinsics`."""
    return _Intrinsic(name)


class _Intrinsic:
    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def _numba_type_(self) -> Any:
        from spkv.base import compiler, intrinsics

        return compiler.type_of(getattr(intrinsics, self._name))


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function
        _source_digest(function.__module__)  # now, since the file may change before the first call
        self._linked: dict[object, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        if (types := _type_of(arguments)) not in self._linked:
            with _loading:
                if types not in self._linked:
                    self._linked[types] = self._load(types, arguments)
        return self._linked[types](*arguments)

    @cached_property
    def _numba_type_(self) -> Any:
        """numba asks for this when it compiles a kernel that calls this one."""
        from spkv.base import compiler

        return compiler.type_of(compiler.callee(self.function))

    def _load(self, types: object, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        module, name = self.function.__module__, self.function.__qualname__
        sources = [_source_digest(other) for other in sorted(_modules_reached(module))]
        path = _cache_folder() / f"{module}.{name}-{_digest(types, sources)}"
        if (code := _read(path)) and (linked := link(code)):
            return linked
        from spkv.base import compiler

        compiled, code = compiler.compile_for(self.function, arguments)
        if not code:
            return compiled
        _save(code, path)
        return link(code) or compiled


def _type_of(value: Any) -> object:
    """All that numba's type depends on. The machine code trusts it and checks nothing."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return value.dtype, value.ndim, layout, flags.writeable, flags.aligned
    if isinstance(value, tuple):
        return type(value), getattr(value, "_fields", None), *map(_type_of, value)
    if value is None or isinstance(value, (int, float, np.number, np.bool_)):
        return type(value)
    raise TypeError(f"a kernel cannot take {type(value).__name__}")


def _modules_reached(module: str) -> set[str]:
    """The modules whose source can decide the code of a kernel in `module`."""
    reached, waiting = {"spkv.base.compiler"}, {module}
    while waiting:
        reached.add(name := waiting.pop())
        members = list(vars(import_module(name)).values())
        waiting |= {m.function.__module__ for m in members if isinstance(m, _Kernel)}
        modules = (m.__name__ for m in members if isinstance(m, ModuleType))
        waiting = (waiting | {name for name in modules if name.startswith("spkv.")}) - reached
        if any(isinstance(member, _Intrinsic) for member in members):
            reached |= {"spkv.base.alignment", "spkv.base.simd", "spkv.base.intrinsics"}
    return reached


@cache
def _source_digest(module: str) -> str:
    unloaded = Path(__file__).with_name(module.rpartition(".")[2] + ".py")
    source = Path(getattr(sys.modules.get(module), "__file__", unloaded))
    return xxhash.xxh3_64_hexdigest(source.read_bytes())


@cache
def _cache_folder() -> Path:
    """One for each version of spkv, Python and numba, kind of CPU, and setting of numba's."""
    settings = {k: v for k, v in os.environ.items() if k.startswith("NUMBA_")}
    home = settings.pop("NUMBA_CACHE_DIR", None) or os.environ.get("XDG_CACHE_HOME")
    runtime = [xxhash.xxh3_64_hexdigest(path.read_bytes()) for path in runtime_files()]
    versions = __version__, sys.version, np.__version__, llvm.llvm_version_info, runtime
    cpu = llvm.get_host_cpu_name(), _HOST_FEATURES, sorted(CPU_FEATURES)
    name = _digest(versions, cpu, sorted(settings.items()))
    return Path(home or Path.home() / ".cache", "spkv", name)


def _digest(*values: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(values).encode())


def _read(path: Path) -> MachineCode | None:
    """None for a file that is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    return pickle.loads(content[8:]) if content[:8] == xxhash.xxh3_64_digest(content[8:]) else None


def _save(code: MachineCode, path: Path) -> None:
    """Jobs may race to do this. Where the cache is not writable, every run compiles."""
    content, temporary = pickle.dumps(code), path.with_name(f".{os.urandom(8).hex()}.tmp")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(xxhash.xxh3_64_digest(content) + content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
