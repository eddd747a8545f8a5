"""Vectors of eight floats for kernels, where the compiler does not vectorise a loop by itself.

They are LLVM's portable vectors, so they compile on any CPU. Indices count elements from the
start of a float32 array's memory and are not checked. `intrinsics` defines each operation.
"""

import numpy as np

from spkv.base.jit import inlined, intrinsic

LANES = 8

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
def exp_of_negative(x: np.float32) -> np.float32:
    """e^x for x <= 0, within 1e-6 of it, in operations that vectorise (libm's exp does not)."""
    power = max(x, np.float32(-80)) * np.float32(1.4426950408889634)  # e^x = 2^power
    whole = np.floor(power + np.float32(0.5))
    r = (power - whole) * np.float32(0.6931471805599453)  # |r| <= ln(2) / 2
    series = np.float32(1 / 24) + r * (np.float32(1 / 120) + r * np.float32(1 / 720))
    series = np.float32(0.5) + r * (np.float32(1 / 6) + r * series)
    series = np.float32(1) + r * (np.float32(1) + r * series)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
