"""Vectors of floats for kernels, where the compiler does not vectorise a loop by itself.

They are LLVM's portable vectors, so they compile on any CPU. Indices count elements from the
start of a float32 array's memory and are not checked. `intrinsics` defines each operation.
"""

import numpy as np

from spkv.base.alignment import CACHE_LINE
from spkv.base.arrays import Array
from spkv.base.jit import CPU_FEATURES, inlined, intrinsic

LANES = 16 if "+avx512bw" in CPU_FEATURES else 8
LINE = CACHE_LINE // 4  # floats

load = intrinsic("load")
store = intrinsic("store")
splat = intrinsic("splat")
multiply_add = intrinsic("multiply_add")
times = intrinsic("times")
maximum = intrinsic("maximum")
largest_lane = intrinsic("largest_lane")
sum_of_lanes = intrinsic("sum_of_lanes")
lanes_at_least = intrinsic("lanes_at_least")
add_pair_products = intrinsic("add_pair_products")
round_pairs = intrinsic("round_pairs")
to_floats = intrinsic("to_floats")
trailing_zeros = intrinsic("trailing_zeros")
count_ones = intrinsic("count_ones")


def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


@inlined
def aligned_empty(rows: int, columns: int) -> Array:
    """A float32 array that starts on a cache line, which numba's own need not."""
    memory = np.empty(rows * columns + LINE, np.float32)
    start = LINE - np.int64(memory.ctypes.data) // 4 % LINE
    return memory[start : start + rows * columns].reshape(rows, columns)


@inlined
def aligned_cleared(rows: int, columns: int) -> Array:
    array = aligned_empty(rows, columns)
    array.fill(0)
    return array


@inlined
def exp_of_negative(x: np.float32) -> np.float32:
    """e^x for x <= 0, within 1e-6 of it, in operations that vectorise (libm's exp does not)."""
    power = max(x, np.float32(-80)) * np.float32(1.4426950408889634)  # e^x = 2^power
    whole = np.floor(power + np.float32(0.5))
    r = (power - whole) * np.float32(0.6931471805599453)  # |r| <= ln(2) / 2
    series = np.float32(1 / 24) + r * (np.float32(1 / 120) + r * np.float32(1 / 720))
    series = np.float32(0.5) + r * (np.float32(1 / 6) + r * series)
    series = np.float32(1) + r * (np.float32(1) + r * series)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
