"""The compiled loop of `posterior.Whitener`."""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel


@kernel
def whiten_sums(
    zeroth: Array, first: Array, means: Array, scales: Array, start: int, out: Array
) -> None:
    """Fill `out` (N, K, D) for the K components from `start` on. No index is checked."""
    for n in range(len(out)):
        for k in range(out.shape[1]):
            c = np.uint64(start + k)
            count = zeroth[n, c]
            for d in range(out.shape[2]):
                out[n, k, d] = (first[n, c, d] - count * means[c, d]) * scales[c, d]
