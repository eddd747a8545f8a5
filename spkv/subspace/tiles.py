"""Compiled algebra on batches of packed triangles, about twice as fast as LAPACK at these sizes.

Each matrix is worked on in a scratch array whose rows are padded to whole tiles. Nearly all the
time goes to one product, A'B, a tile of which stays in registers.
"""

from typing import Any

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import inlined, kernel
from spkv.base.simd import LANES, LINE, aligned_cleared, load, multiply_add, splat, store, times

ROWS, COLUMNS = 4, 2 * LANES
ROUNDING = 1e-6  # of the largest diagonal entry


@kernel
def grams(blocks: Array, out: Array) -> None:
    """Fill `out` (K, P) with B'B for each B in `blocks` (K, D, R)."""
    _, depth, rank = blocks.shape
    block, strip = _scratch(depth, rank), _scratch(ROWS, rank)
    for n in range(len(blocks)):
        for k in range(depth):
            _copy(blocks[n, k], block[k], rank)
        _pack_gram(block, rank, 0, strip, out[n])


@kernel
def solve(matrices: Array, vectors: Array, pivots: Array) -> None:
    """Overwrite each row b of `vectors` (K, R) with Λ⁻¹b, and of `pivots` with U's diagonal,
    where Λ = U'U."""
    rank = vectors.shape[1]
    factor = _scratch(rank, rank)
    for n in range(len(vectors)):
        _cholesky(matrices[n], factor, pivots[n])
        _substitute(factor, vectors[n])


@kernel
def solve_and_invert(matrices: Array, vectors: Array, pivots: Array) -> None:
    """As `solve`, and overwrite each Λ with Λ⁻¹ + ww', where w = Λ⁻¹b."""
    rank = vectors.shape[1]
    factor, strip = _scratch(rank, rank), _scratch(ROWS, rank)
    root = _scratch(len(factor) + 1, rank)  # U'⁻¹, which is lower triangular, above w'
    for n in range(len(vectors)):
        _cholesky(matrices[n], factor, pivots[n])
        _substitute(factor, vectors[n])
        for i in range(0, len(factor), ROWS):
            stop = i - i % COLUMNS + COLUMNS
            for row in range(i, i + ROWS):
                root[row, :stop] = 0
                root[row, row] = 1
            _eliminate(factor, root, i, 0, stop, 1)
        _copy(vectors[n], root[len(factor)], rank)
        _pack_gram(root, rank, 1, strip, matrices[n])


@kernel
def solve_rows(matrices: Array, blocks: Array) -> None:
    """Overwrite each B in `blocks` (K, D, R) with BΛ⁻¹."""
    _, count, rank = blocks.shape
    factor, flipped, columns = _scratch(rank, rank), _scratch(rank, rank), _scratch(rank, count)
    pivots, last = np.empty(rank, np.float32), len(factor) - 1
    for n in range(len(blocks)):
        _cholesky(matrices[n], factor, pivots)
        for i in range(len(factor)):
            for j in range(i, len(factor)):
                flipped[np.uint64(last - j), np.uint64(last - i)] = factor[i, np.uint64(j)]
        columns[rank:] = 0
        for d in range(count):
            for i in range(rank):
                columns[i, d] = blocks[n, d, i]
        # With the order of the unknowns reversed, substituting backwards is eliminating forwards.
        for triangle in (factor, flipped):
            for i in range(0, len(factor), ROWS):
                _eliminate(triangle, columns, i, 0, _whole(count, COLUMNS), 0)
            for i in range(len(factor) // 2):
                for d in range(count):
                    columns[i, d], columns[last - i, d] = columns[last - i, d], columns[i, d]
        for d in range(count):
            for i in range(rank):
                blocks[n, d, i] = columns[i, d]


@inlined
def _cholesky(packed: Array, factor: Array, pivots: Array) -> None:
    """Fill the upper triangle of `factor` with U. After many hours of frames, rounding can cost a
    precision its smallest eigenvalues; the diagonal then gets back what rounding took."""
    rank, largest = len(pivots), np.float32(0)
    for i in range(rank):
        largest = max(largest, packed[_row_start(i, rank)])
    for ridge in (0.0, ROUNDING, 100 * ROUNDING):
        if _factorise(packed, rank, np.float32(ridge * largest), factor):
            break
    else:
        factor[:, :] = np.nan  # as from negative counts; no file is ever written with NaN in it
    for i in range(rank):
        pivots[i] = factor[i, i]


@inlined
def _factorise(packed: Array, rank: int, ridge: np.float32, factor: Array) -> bool:
    width, stop = factor.shape[1], _whole(rank, COLUMNS)
    for i in range(0, len(factor), ROWS):
        start = i - i % COLUMNS
        for row in range(i, i + ROWS):
            for j in (start, start + LANES, stop - COLUMNS, stop - LANES):
                store(factor, row * width + j, splat(0))
            if row < rank:
                _copy(packed[_row_start(row, rank) :], factor[row, row:], rank - row)
            factor[row, row] += ridge if row < rank else np.float32(1)
        _subtract_earlier_rows(factor, factor, i, start, stop, 0)
        for row in range(i, i + ROWS):
            pivot = factor[row, row]
            for k in range(i, row):
                pivot -= factor[k, row] * factor[k, row]
            if not pivot > 0:
                return False
            _finish_row(factor, factor, i, row, np.sqrt(pivot), start, stop)
            factor[row, start:row] = 0
            factor[row, row] = np.sqrt(pivot)
    return True


@inlined
def _eliminate(factor: Array, right: Array, i: int, start: int, stop: int, lower: int) -> None:
    """Solve U'X = B, in place, for the tile of rows at `i`. The rows above are solved."""
    _subtract_earlier_rows(factor, right, i, start, stop, lower)
    for row in range(i, i + ROWS):
        _finish_row(factor, right, i, row, factor[row, row], start, stop)


@inlined
def _subtract_earlier_rows(
    factor: Array, right: Array, i: int, start: int, stop: int, lower: int
) -> None:
    for j in range(start, stop, COLUMNS):
        for row, sums in enumerate(_tile(factor, right, i, j, lower * j, i)):
            for half in range(2):
                place = (i + row) * right.shape[1] + j + half * LANES
                store(right, place, multiply_add(sums[half], splat(-1), load(right, place)))


@inlined
def _finish_row(
    factor: Array, right: Array, i: int, row: int, pivot: np.float32, start: int, stop: int
) -> None:
    width, scale = right.shape[1], splat(np.float32(1) / pivot)
    for k in range(i, row):
        weight = splat(-factor[k, row])
        for j in range(row * width + start, row * width + stop, LANES):
            store(
                right, j, multiply_add(weight, load(right, j - (row - k) * width), load(right, j))
            )
    for j in range(row * width + start, row * width + stop, LANES):
        store(right, j, times(load(right, j), scale))


@inlined
def _substitute(factor: Array, vector: Array) -> None:
    rank = len(vector)
    for i in range(rank):
        value = vector[i] = vector[i] / factor[i, i]
        for j in range(np.uint64(i + 1), np.uint64(rank)):
            vector[j] -= value * factor[i, j]
    for i in range(rank - 1, -1, -1):
        total = np.float32(0)
        for j in range(np.uint64(i + 1), np.uint64(rank)):
            total += vector[j] * factor[i, j]
        vector[i] = (vector[i] - total) / factor[i, i]


@inlined
def _pack_gram(block: Array, rank: int, lower: int, strip: Array, packed: Array) -> None:
    """B'B. `lower` is 1 if B is zero above its diagonal, else 0."""
    for i in range(0, rank, ROWS):
        for j in range(i - i % COLUMNS, rank, COLUMNS):
            for row, sums in enumerate(_tile(block, block, i, j, lower * max(i, j), len(block))):
                store(strip, row * strip.shape[1] + j, sums[0])
                store(strip, row * strip.shape[1] + j + LANES, sums[1])
        for row in range(i, min(i + ROWS, rank)):
            _copy(strip[row - i, row:], packed[_row_start(row, rank) :], rank - row)


@inlined
def _tile(left: Array, right: Array, i: int, j: int, start: int, stop: int) -> Any:
    """The ROWS × COLUMNS entries at (i, j) of left' right, over their rows `start` to `stop`."""
    a = b = c = d = splat(0), splat(0)
    for k in range(np.uint64(start), np.uint64(stop)):
        place = np.int64(k) * right.shape[1] + j
        row = load(right, place), load(right, place + LANES)
        a = _add_multiple(a, left[k, np.uint64(i)], row)
        b = _add_multiple(b, left[k, np.uint64(i + 1)], row)
        c = _add_multiple(c, left[k, np.uint64(i + 2)], row)
        d = _add_multiple(d, left[k, np.uint64(i + 3)], row)
    return a, b, c, d


@inlined
def _add_multiple(sums: Any, weight: np.float32, row: Any) -> Any:
    weights = splat(weight)
    return multiply_add(weights, row[0], sums[0]), multiply_add(weights, row[1], sums[1])


@inlined
def _copy(source: Array, target: Array, count: int) -> None:
    """numba's slice assignment does not vectorise."""
    for j in range(np.uint64(count)):
        target[j] = source[j]


@inlined
def _scratch(rows: int, columns: int) -> Array:
    """Zeros. A row is an odd number of whole cache lines, so a column spreads over the cache."""
    return aligned_cleared(_whole(rows, ROWS), _whole(columns, COLUMNS) | LINE)


@inlined
def _whole(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


@inlined
def _row_start(row: int, rank: int) -> int:
    return row * rank - row * (row - 1) // 2
