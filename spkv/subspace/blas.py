"""SciPy's BLAS and LAPACK, called through ctypes because its own wrappers hold Python's lock.

Arrays are float32 and are changed in place. Fortran sees a C-ordered array transposed.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from spkv.base.arrays import Array


def add_product(total: Array, left: Array, right: Array) -> None:
    """total += left' right, with no temporary. Each may be a block of a C-ordered matrix."""
    matrices = right, left, total
    if total.shape != (left.shape[1], right.shape[1]) or len(left) != len(right):
        raise ValueError(f"shapes {[matrix.shape for matrix in matrices]} do not agree")
    if any(m.dtype != np.float32 or (m.shape[1] > 1 and m.strides[1] != 4) for m in matrices):
        raise ValueError("BLAS needs contiguous rows of float32")
    a, b, c = ((matrix, max(matrix.strides[0] // 4, matrix.shape[1])) for matrix in matrices)
    call("sgemm", b"N", b"T", *total.shape[::-1], len(left), 1.0, *a, *b, 1.0, *c)


def lapack(name: str, *arguments: object) -> int:
    """Call a routine whose last argument is a status, and return that."""
    status = ctypes.c_int()
    call(name, *arguments, ctypes.byref(status))
    return status.value


def call(name: str, *arguments: object) -> None:
    _routine(name, len(arguments))(*map(_pointer, arguments))


def _pointer(value: object) -> object:
    """Fortran takes every argument by reference."""
    if isinstance(value, int):
        return ctypes.byref(ctypes.c_int(value))
    if isinstance(value, float):
        return ctypes.byref(ctypes.c_float(value))
    return value.ctypes.data if isinstance(value, np.ndarray) else value


@cache
def _routine(name: str, num_arguments: int) -> Callable[..., None]:
    from scipy.linalg import cython_blas, cython_lapack

    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * num_arguments)(address)
