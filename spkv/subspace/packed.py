"""Batches of symmetric float32 matrices, each stored as its upper triangle, row by row.

A packed R × R matrix has P = R (R + 1) / 2 entries. The routines are SciPy's BLAS and LAPACK,
called through ctypes because SciPy's own wrappers hold Python's lock.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from spkv.base.arrays import Array

# LAPACK's triangular inverse is slow on large blocks, so it gets blocks no larger than this.
_LARGEST_BLOCK = 64
_ROUNDING = 1e-6  # of the largest diagonal entry


def packed_size(rank: int) -> int:
    return rank * (rank + 1) // 2


def diagonal_positions(rank: int) -> Array:
    rows = np.arange(rank)
    return rows * rank - rows * (rows - 1) // 2


def unpack(packed: Array, rank: int) -> Array:
    """(..., P) to (..., R, R)."""
    rows, columns = np.triu_indices(rank)
    positions = np.empty((rank, rank), np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return packed[..., positions]


def pack_grams(blocks: Array, out: Array) -> None:
    """Fill `out` (K, P) with B'B for each B in `blocks` (K, D, R)."""
    _, rows, rank = blocks.shape
    square = np.empty((rank, rank), np.float32, order="F")
    for block, packed in zip(np.ascontiguousarray(blocks, np.float32), out, strict=True):
        _call("ssyrk", b"L", b"N", rank, rows, 1.0, block, rank, 0.0, square, rank)
        _lapack("strttp", b"L", rank, square, rank, packed)


def solve(matrices: Array, right: Array) -> Array:
    """Solve positive definite `matrices` (K, P) for each row of `right` (K, R) or (K, D, R)."""
    solutions, rank = np.array(right, np.float32, order="C"), right.shape[-1]
    factor = np.empty((rank, rank), np.float32, order="F")
    for packed, rows in zip(np.ascontiguousarray(matrices, np.float32), solutions, strict=True):
        _cholesky(packed, factor)
        _lapack("spotrs", b"L", rank, rows.size // rank, factor, rank, rows, rank)
    return solutions


def gaussian_moments(precisions: Array, linear: Array) -> tuple[Array, Array, Array]:
    """E[w] (K, R), packed E[ww'] (K, P) and log det Λ (K,) of each N(Λ⁻¹ b, Λ⁻¹).

    The second moments overwrite `precisions` where that is contiguous float32.
    """
    means, rank = np.array(linear, np.float32, order="C"), linear.shape[1]
    moments, pivots = np.ascontiguousarray(precisions, np.float32), np.empty(means.shape)
    factor = np.empty((rank, rank), np.float32, order="F")
    for packed, mean, pivot in zip(moments, means, pivots, strict=True):
        _cholesky(packed, factor)
        pivot[:] = factor.diagonal()
        _lapack("spotrs", b"L", rank, 1, factor, rank, mean, rank)
        _invert_triangle(factor, rank)
        _lapack("slauum", b"L", rank, factor, rank)
        _lapack("strttp", b"L", rank, factor, rank, packed)
        _call("sspr", b"L", rank, 1.0, mean, 1, packed)
    return means, moments, 2 * np.log(pivots).sum(axis=1)


def _cholesky(packed: Array, factor: Array) -> None:
    """Fill the lower triangle of `factor`. After many hours of frames, rounding can cost a
    precision its smallest eigenvalues; the diagonal then gets back what rounding took."""
    rank = len(factor)
    for ridge in (0, _ROUNDING, 100 * _ROUNDING):
        _lapack("stpttr", b"L", rank, packed, factor, rank)
        if ridge:
            factor[np.diag_indices(rank)] += ridge * factor.diagonal().max()
        if _lapack("spotrf", b"L", rank, factor, rank) == 0:
            return
    factor[:] = np.nan  # as from negative counts; no file is ever written with NaN in it


def _invert_triangle(lower: Array, stride: int) -> None:
    """In place, by halves: [A 0; B C]⁻¹ = [A⁻¹ 0; −C⁻¹BA⁻¹ C⁻¹]."""
    if (size := len(lower)) <= _LARGEST_BLOCK:
        _lapack("strtri", b"L", b"N", size, lower, stride)
        return
    half = size // 16 * 8
    corner = lower[half:, :half]
    for side, sign, block in (b"R", -1.0, lower[:half, :half]), (b"L", 1.0, lower[half:, half:]):
        _invert_triangle(block, stride)
        _call("strmm", side, b"L", b"N", b"N", *corner.shape, sign, block, stride, corner, stride)


def _lapack(name: str, *arguments: object) -> int:
    status = ctypes.c_int()
    _call(name, *arguments, ctypes.byref(status))
    return status.value


def _call(name: str, *arguments: object) -> None:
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
