"""Compiled loops, with a cache that many jobs on unlike machines can share.

Each version and kind of CPU has its own cache folder, outside the installation. Callers give a
kernel C-contiguous arrays of fixed types, so jobs that race to compile it write the same bytes.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import xxhash
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from spkv import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

_HOST_FEATURES = llvm.get_host_cpu_features().flatten()
# What compiled code may use, as in "+avx2". A user who names a CPU for numba gets its baseline.
CPU_FEATURES = set() if "NUMBA_CPU_NAME" in os.environ else set(_HOST_FEATURES.split(","))
# Sums may be reordered, which lets them vectorise; infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def _enable_cache() -> bool:
    cpu = " ".join([__version__, llvm.get_host_cpu_name(), *sorted(CPU_FEATURES)]).encode()
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or home, "spkv", xxhash.xxh64_hexdigest(cpu))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    return os.access(folder, os.W_OK)


_CACHED = _enable_cache()


class _QuickCache(FunctionCache):
    """numba's own loads its whole compiler before it looks, which doubles a stage's start-up."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile on first use. The compiled code runs without Python's lock."""
    compiled: Any = inlined(function)
    if _CACHED:
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """For a function that only kernels call, with several types. It is cached as part of them."""
    return cast(Function, numba.njit(**_OPTIONS)(function))
