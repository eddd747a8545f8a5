"""Sums by group, which NumPy's `add.at` and `add.reduceat` make slowly for whole rows."""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel


@kernel
def add_by_group(groups: Array, rows: Array, sums: Array) -> None:
    """Add each of `rows` (N, K) to the row of `sums` that `groups` names. No index is checked."""
    for n in range(len(groups)):
        group = np.uint64(groups[n])
        for k in range(rows.shape[1]):
            sums[group, k] += rows[n, k]
