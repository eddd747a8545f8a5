"""Which components' EM sums are too delicate for 16 bits.

Where few recordings use a component, some eigenvalues of its Σ N_c E[ww'] come from their posterior
covariances alone. These can be as small as the rounding of ww', and the update divides by them.
"""

import numpy as np

from spkv.base.arrays import Array
from spkv.gmm.fixed_point import LENGTH
from spkv.subspace.posterior import Posterior

# How far rounding may move the least eigenvalue, relatively: of the whole sum, and of one batch's.
LARGEST_SHIFT, LARGEST_SHIFT_IN_BATCH = 0.1, 0.5
MOST_DELICATE = 1 / 3  # of the components; past this, floats for all of them are quicker


def delicate_components(counts: Array, posterior: Posterior, num_batches: int) -> Array:
    """(C,) mask, from one batch's `counts` (N, C)."""
    rank, lengths = posterior.means.shape[1], np.linalg.norm(counts, axis=0) + 1e-20
    entries = np.square(posterior.means, dtype=float).mean(axis=1) + 1 / rank  # of each E[ww']
    noise = np.linalg.norm(entries) / LENGTH * lengths / np.sqrt(6)
    shift = 2 * noise * np.sqrt(rank)  # the largest eigenvalue of a matrix of that noise
    least = posterior.pivots.max(axis=1) ** -2 @ counts
    # Noise averages out over batches, and counts for more where users are fewer than the rank.
    users = num_batches * (counts.sum(axis=0) / lengths) ** 2
    allowed = LARGEST_SHIFT * np.sqrt(num_batches * np.minimum(users / rank, 1))
    delicate = ~(shift <= np.minimum(allowed, LARGEST_SHIFT_IN_BATCH) * least)
    return delicate | (delicate.mean() > MOST_DELICATE)
