"""The kernel's matrix product in 16-bit integers, which x86 multiplies twice as fast as floats.

Each frame and each component is scaled to a length whose square just fits 32 bits, so no inner
product overflows. Pairs of int16, and int32 sums, travel in the lanes of float vectors.
"""

from typing import Any, NamedTuple

import numpy as np

from spkv.base.alignment import aligned
from spkv.base.arrays import Array
from spkv.base.jit import CPU_FEATURES, inlined, kernel
from spkv.base.simd import (
    LANES,
    add_pair_products,
    largest_lane,
    load,
    maximum,
    multiply_add,
    splat,
    store,
    sum_of_lanes,
    times,
    to_floats,
)

AVAILABLE = "+avx2" in CPU_FEATURES
FEWEST_COMPONENTS = 256  # below this, converting the frames costs what it saves
LARGEST_ERROR = 0.01  # nats, root mean square, in any one component's log-density
LENGTH = 46_000  # under √2³¹, with room for rounding
LARGEST_INTEGER = 32_767
SMALLEST_STEP = 1e-15  # for zeros, and for values whose squares underflow
ROWS, COLUMNS = 4, 2 * LANES  # of the tile that stays in registers
COMPONENTS_AT_ONCE = 4 * COLUMNS


class FixedPoint(NamedTuple):
    """Log-density = constant + the frame's step × the component's step × integer product."""

    panels: Array  # (C / COLUMNS, D + 1, COLUMNS) pairs of int16, viewed as float32
    steps: Array  # (C,)
    constants: Array  # (C,)


def to_fixed_point(packed: Array, expected: Array) -> FixedPoint | None:
    """Round `packed` (2D + 2, C), or return None without AVX2 or where rounding would show.

    `expected`, alike, is the mean row [1, z, z²] of each component's own frames. The constants
    absorb the rounding error there, which leaves noise and no bias.
    """
    slopes = packed.astype(float)
    slopes[0] = 0
    lengths = np.linalg.norm(slopes, axis=0)
    steps = np.maximum(lengths / LENGTH, np.abs(slopes).max(axis=0) / LARGEST_INTEGER)
    errors = steps * np.linalg.norm(expected, axis=0) / np.sqrt(6)  # both sides are rounded
    if not AVAILABLE or errors.max() > LARGEST_ERROR:
        return None
    integers = np.rint(slopes / np.where(steps > 0, steps, 1))
    constants = packed[0] + ((slopes - integers * steps) * expected).sum(axis=0)
    tiled = (
        integers.astype(np.int16).reshape(len(packed) // 2, 2, -1, COLUMNS).transpose(2, 0, 3, 1)
    )
    panels = aligned(tiled).view(np.float32)[..., 0]
    return FixedPoint(panels, *(aligned(row.astype(np.float32)) for row in (steps, constants)))


@kernel
def multiply(design: Array, model: FixedPoint, out: Array) -> None:
    """Fill `out` (T, C) with the log-densities of `design` (T, W). A tile is one frame and four
    panels, which fit the first cache, so C is a multiple of COMPONENTS_AT_ONCE."""
    pairs, steps = round_rows(design)
    panels, depth = model.panels, model.panels.shape[1]
    for first in range(0, len(panels), 4):
        for t in range(len(design)):
            a = b = c = d = splat(0), splat(0)
            for k in range(depth):
                pair, place = pairs[t, k], first * depth + k
                a = add_products(a, pair, panel_row(panels, place))
                b = add_products(b, pair, panel_row(panels, place + depth))
                c = add_products(c, pair, panel_row(panels, place + 2 * depth))
                d = add_products(d, pair, panel_row(panels, place + 3 * depth))
            for panel, sums in enumerate((a, b, c, d)):
                _store_densities(sums, steps[t], model, first + panel, out, t)


@inlined
def panel_row(panels: Array, row: int) -> Any:
    return load(panels, row * COLUMNS), load(panels, row * COLUMNS + LANES)


@inlined
def add_products(sums: Any, pair: np.float32, weights: Any) -> Any:
    pairs = splat(pair)
    left = add_pair_products(pairs, weights[0], sums[0])
    return left, add_pair_products(pairs, weights[1], sums[1])


@inlined
def _store_densities(
    sums: Any, step: np.float32, model: FixedPoint, panel: int, out: Array, t: int
) -> None:
    for half in range(2):
        column = panel * COLUMNS + half * LANES
        scale = times(splat(step), load(model.steps, column))
        densities = multiply_add(to_floats(sums[half]), scale, load(model.constants, column))
        store(out, t * out.shape[1] + column, densities)


@kernel
def round_rows(matrix: Array) -> tuple[Array, Array]:
    """Pairs of int16 and each row's step, with rows of zeros up to a multiple of ROWS."""
    integers = np.zeros(((len(matrix) + ROWS - 1) // ROWS * ROWS, matrix.shape[1]), np.int16)
    steps = np.ones(len(integers), np.float32)
    for t in range(len(matrix)):
        row, rounded, total, peak = matrix[t], integers[t], splat(0), splat(0)
        for w in range(0, len(row), LANES):
            total = multiply_add(load(row, w), load(row, w), total)
            peak = maximum(peak, times(load(row, w), load(row, w)))
        steps[t] = step_for(sum_of_lanes(total), largest_lane(peak))
        scale = np.float32(1) / steps[t]
        for w in range(len(row)):
            rounded[w] = np.int32(np.rint(row[w] * scale))
    return integers.view(np.float32), steps


@inlined
def step_for(sum_of_squares: np.float32, largest_square: np.float32) -> float:
    length, largest = np.sqrt(sum_of_squares), np.sqrt(largest_square)
    return max(length / LENGTH, largest / LARGEST_INTEGER, SMALLEST_STEP)
