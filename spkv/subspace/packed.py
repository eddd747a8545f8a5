"""Batches of symmetric float32 matrices, each stored as its upper triangle, row by row.

A packed R × R matrix has P = R (R + 1) / 2 entries.
"""

import numpy as np

from spkv.base.arrays import Array
from spkv.subspace.blas import call, lapack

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
        call("ssyrk", b"L", b"N", rank, rows, 1.0, block, rank, 0.0, square, rank)
        lapack("strttp", b"L", rank, square, rank, packed)


def solve(matrices: Array, right: Array) -> Array:
    """Solve positive definite `matrices` (K, P) for each row of `right` (K, R) or (K, D, R)."""
    solutions, rank = np.array(right, np.float32, order="C"), right.shape[-1]
    factor = np.empty((rank, rank), np.float32, order="F")
    for packed, rows in zip(np.ascontiguousarray(matrices, np.float32), solutions, strict=True):
        _cholesky(packed, factor)
        lapack("spotrs", b"L", rank, rows.size // rank, factor, rank, rows, rank)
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
        lapack("spotrs", b"L", rank, 1, factor, rank, mean, rank)
        _invert_triangle(factor, rank)
        lapack("slauum", b"L", rank, factor, rank)
        lapack("strttp", b"L", rank, factor, rank, packed)
        call("sspr", b"L", rank, 1.0, mean, 1, packed)
    return means, moments, 2 * np.log(pivots).sum(axis=1)


def _cholesky(packed: Array, factor: Array) -> None:
    """Fill the lower triangle of `factor`. After many hours of frames, rounding can cost a
    precision its smallest eigenvalues; the diagonal then gets back what rounding took."""
    rank = len(factor)
    for ridge in (0, _ROUNDING, 100 * _ROUNDING):
        lapack("stpttr", b"L", rank, packed, factor, rank)
        if ridge:
            factor[np.diag_indices(rank)] += ridge * factor.diagonal().max()
        if lapack("spotrf", b"L", rank, factor, rank) == 0:
            return
    factor[:] = np.nan  # as from negative counts; no file is ever written with NaN in it


def _invert_triangle(lower: Array, stride: int) -> None:
    """In place, by halves: [A 0; B C]⁻¹ = [A⁻¹ 0; −C⁻¹BA⁻¹ C⁻¹]."""
    if (size := len(lower)) <= _LARGEST_BLOCK:
        lapack("strtri", b"L", b"N", size, lower, stride)
        return
    half = size // 16 * 8
    corner = lower[half:, :half]
    for side, sign, block in (b"R", -1.0, lower[:half, :half]), (b"L", 1.0, lower[half:, half:]):
        _invert_triangle(block, stride)
        call("strmm", side, b"L", b"N", b"N", *corner.shape, sign, block, stride, corner, stride)
