"""A matrix product that adds in place, which NumPy lacks. It is SciPy's BLAS, called through
ctypes because SciPy's own wrapper holds Python's lock."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from spkv.base.arrays import Array


def add_product(total: Array, left: Array, right: Array) -> None:
    """total += left' right, with no temporary. Each may be a block of a C-ordered matrix."""
    matrices = right, left, total  # Fortran sees each transposed
    if total.shape != (left.shape[1], right.shape[1]) or len(left) != len(right):
        raise ValueError(f"shapes {[matrix.shape for matrix in matrices]} do not agree")
    if any(m.dtype != np.float32 or (m.shape[1] > 1 and m.strides[1] != 4) for m in matrices):
        raise ValueError("BLAS needs contiguous rows of float32")
    a, b, c = ((matrix, max(matrix.strides[0] // 4, matrix.shape[1])) for matrix in matrices)
    _sgemm()(*map(_pointer, (b"N", b"T", *total.shape[::-1], len(left), 1.0, *a, *b, 1.0, *c)))


def _pointer(value: object) -> object:
    """Fortran takes every argument by reference."""
    if isinstance(value, int):
        return ctypes.byref(ctypes.c_int(value))
    if isinstance(value, float):
        return ctypes.byref(ctypes.c_float(value))
    return value.ctypes.data if isinstance(value, np.ndarray) else value


@cache
def _sgemm() -> Callable[..., None]:
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__["sgemm"]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 13)(address)
