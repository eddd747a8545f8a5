"""Arrays that start on a cache line."""

import math

import numpy as np
from numpy.typing import DTypeLike

from spkv.base.arrays import Array

CACHE_LINE = 64  # bytes


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """An array in which no vector straddles two cache lines, which would take two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


def aligned(values: Array) -> Array:
    copy = aligned_zeros(*values.shape, dtype=values.dtype)
    copy[...] = values
    return copy
