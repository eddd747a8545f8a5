"""Matrix products in 16-bit integers, which x86 multiplies twice as fast as floats.

The inner dimension is cut into blocks. Within one, each row on the left and each column on the
right has its own step, chosen as in `gmm.fixed_point` so that no sum overflows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spkv.base.alignment import aligned_zeros
from spkv.base.arrays import Array
from spkv.base.jit import inlined, kernel
from spkv.base.parallel import parallel_map, runs
from spkv.base.recycling import Recycler
from spkv.base.simd import (
    LANES,
    aligned_cleared,
    aligned_empty,
    load,
    maximum,
    multiply_add,
    padded,
    round_pairs,
    splat,
    store,
    times,
    to_floats,
)
from spkv.gmm import fixed_point
from spkv.gmm.fixed_point import COLUMNS, ROWS, add_products, panel_row, round_rows, step_for

DEPTH = 256  # of a block; a panel then fits the first cache
PANELS_AT_ONCE = 16  # and these fit the second
SMALLEST_RANK = 64  # below this, the products are a small part of the work


def pays(components: int, rank: int) -> bool:
    large = components >= fixed_point.FEWEST_COMPONENTS and rank >= SMALLEST_RANK
    return fixed_point.AVAILABLE and large


class Rows(NamedTuple):
    """An (M, K) block on the left. Pairs of int16 travel as float32."""

    pairs: Array  # (M, K / 2)
    steps: Array  # (M,)

    @staticmethod
    def of(block: Array) -> "Rows":
        copy = np.empty((len(block), padded(block.shape[1])), np.float32)
        copy[:, : block.shape[1]], copy[:, block.shape[1] :] = block, 0
        return Rows(*round_rows(copy))


class Columns(NamedTuple):
    """A (K, N) block on the right."""

    panels: Array  # (N / COLUMNS, K / 2, COLUMNS)
    steps: Array  # (N,)

    @staticmethod
    def of(block: Array) -> "Columns":
        """`block` is float32, and each of its rows is contiguous."""
        if block.dtype != np.float32 or (block.shape[1] > 1 and block.strides[1] != 4):
            raise ValueError("the compiled loop needs contiguous rows of float32")
        width = padded(block.shape[1], COLUMNS)
        panels = aligned_zeros(width // COLUMNS, padded(len(block)) // 2, COLUMNS)
        _round_columns(block, columns := Columns(panels, aligned_zeros(width)))
        return columns


class RoundedMatrix:
    """A right-hand side that many products share. `rows_at` gives it a block at a time."""

    def __init__(self, depth: int, rows_at: Callable[[slice], Array]) -> None:
        self._runs, self._memory = runs(depth, DEPTH), Recycler()
        self._blocks = [*parallel_map(lambda rows: Columns.of(rows_at(rows)), self._runs)]

    def product(self, left: Array) -> Array:
        """`left` times this matrix, then some columns of zeros."""
        out = self._memory.empty(*product_shape(len(left), len(self._blocks[0].steps)))
        for run, block in zip(self._runs, self._blocks, strict=True):
            multiply(Rows.of(left[:, run]), block, out, 0, run.start > 0)
        return out[: len(left)]

    def noise(self, left: Array, columns: Array) -> Array:
        """The standard deviation that rounding gives to those `columns` of the product."""
        squares = np.column_stack([np.vecdot(left[:, run], left[:, run]) for run in self._runs])
        steps = np.array([block.steps[columns] for block in self._blocks])
        return np.sqrt(squares @ steps**2 / 6)  # a twelfth from each side


def product_shape(rows: int, columns: int) -> tuple[int, int]:
    """Whole tiles."""
    return padded(rows, ROWS), padded(columns, COLUMNS)


@kernel
def multiply(left: Rows, right: Columns, out: Array, first_column: int, add: bool) -> None:
    """Put left × right into `out`, which has a `product_shape`, or `add` it to what is there."""
    pairs, panels, depth = left.pairs, right.panels, left.pairs.shape[1]
    for first in range(0, len(panels), PANELS_AT_ONCE):
        for t in range(0, len(pairs), ROWS):
            for panel in range(first, min(first + PANELS_AT_ONCE, len(panels))):
                a = b = c = d = splat(0), splat(0)
                for k in range(depth):
                    weights = panel_row(panels, panel * depth + k)
                    a = add_products(a, pairs[np.uint64(t), k], weights)
                    b = add_products(b, pairs[np.uint64(t + 1), k], weights)
                    c = add_products(c, pairs[np.uint64(t + 2), k], weights)
                    d = add_products(d, pairs[np.uint64(t + 3), k], weights)
                for row, sums in enumerate((a, b, c, d)):
                    for half in range(2):
                        column = panel * COLUMNS + half * LANES
                        place = (t + row) * out.shape[1] + first_column + column
                        scale = times(splat(left.steps[t + row]), load(right.steps, column))
                        earlier = load(out, place) if add else splat(0)
                        store(out, place, multiply_add(to_floats(sums[half]), scale, earlier))


@kernel
def _round_columns(block: Array, out: Columns) -> None:
    depth = out.panels.shape[1]
    strip, lanes = aligned_cleared(2 * depth, COLUMNS), aligned_empty(3, LANES)
    for panel in range(len(out.panels)):
        _copy_strip(block, panel * COLUMNS, strip)
        for half in (0, LANES):
            total = peak = splat(0)
            for place in range(half, strip.size, 2 * COLUMNS):
                even, odd = load(strip, place), load(strip, place + COLUMNS)
                even, odd = times(even, even), times(odd, odd)
                total = multiply_add(multiply_add(even, splat(1), odd), splat(1), total)
                peak = maximum(peak, maximum(even, odd))
            store(lanes, 0, total)
            store(lanes, LANES, peak)
            for lane in range(LANES):
                step = np.float32(step_for(lanes[0, lane], lanes[1, lane]))
                out.steps[panel * COLUMNS + half + lane], lanes[2, lane] = step, 1 / step
            scale = load(lanes, 2 * LANES)
            for k in range(depth):
                even = times(load(strip, 2 * k * COLUMNS + half), scale)
                odd = times(load(strip, (2 * k + 1) * COLUMNS + half), scale)
                store(out.panels, (panel * depth + k) * COLUMNS + half, round_pairs(even, odd))


@inlined
def _copy_strip(block: Array, start: int, strip: Array) -> None:
    """COLUMNS columns, with zeros past the block's last."""
    if start + COLUMNS <= block.shape[1]:
        for k in range(len(block)):
            for half in (0, LANES):
                place = k * (block.strides[0] // 4) + start + half
                store(strip, k * COLUMNS + half, load(block, place))
    else:
        for k in range(len(block)):
            for j in range(COLUMNS):
                strip[k, j] = block[k, start + j] if start + j < block.shape[1] else 0
