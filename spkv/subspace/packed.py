"""Batches of symmetric float32 matrices, each stored as its upper triangle, row by row.

A packed R × R matrix has P = R (R + 1) / 2 entries, and padding may follow them. The loops are in
`tiles`, which is imported on first use because LLVM is slow to load.
"""

import numpy as np

from spkv.base.arrays import Array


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


def grams(blocks: Array, out: Array | None = None) -> Array:
    """(K, P): B'B for each B in `blocks` (K, D, R)."""
    from spkv.subspace import tiles

    if out is None:
        out = np.empty((len(blocks), packed_size(blocks.shape[2])), np.float32)
    tiles.grams(np.ascontiguousarray(blocks, np.float32), out)
    return out


def solve(matrices: Array, right: Array, second_moments: bool = False) -> tuple[Array, Array]:
    """w = Λ⁻¹b for positive definite `matrices` (K, P) and each row b of `right` (K, R), and the
    diagonals (K, R) of the Cholesky factors. With `second_moments`, Λ⁻¹ + ww' overwrites each Λ."""
    from spkv.subspace import tiles

    solutions = np.array(right, np.float32, order="C")
    pivots = np.empty_like(solutions)
    _require_fit(matrices, solutions)
    (tiles.solve_and_invert if second_moments else tiles.solve)(matrices, solutions, pivots)
    return solutions, pivots


def solve_rows(matrices: Array, blocks: Array) -> Array:
    """BΛ⁻¹ for positive definite `matrices` (K, P) and each B in `blocks` (K, D, R)."""
    from spkv.subspace import tiles

    solutions = np.array(blocks, np.float32, order="C")
    _require_fit(matrices, solutions)
    tiles.solve_rows(matrices, solutions)
    return solutions


def _require_fit(matrices: Array, right: Array) -> None:
    """The compiled loops check no index."""
    if len(matrices) != len(right) or matrices.shape[1] < packed_size(right.shape[-1]):
        raise ValueError(f"shapes {matrices.shape} and {right.shape} do not agree")
