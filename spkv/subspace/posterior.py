"""The one E-step, for V, U and T alike: supervector = m + Ww, with w ~ N(0, I).

Statistics and loadings are whitened by the UBM, so Σ appears in no formula. Given counts N and
centred sums F, w has precision Λ = I + Σ_c N_c W_c'W_c and mean Λ⁻¹ W'F.
"""

from dataclasses import dataclass
from threading import Lock

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import parallel_map, thread_count
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace import packed

# Enough recordings to keep the matrix products at full speed.
BATCH_SIZE = 256
BATCH_BYTES = 56 << 20
COMPONENTS_PER_PIECE = 32


@dataclass(frozen=True)
class Whitened:
    """Statistics about the UBM's means, in units of its standard deviations."""

    counts: Array  # (N, C)
    sums: Array  # (N, C, D): Σ_t γ_t(c) (x_t − m_c) / σ_c

    def minus(self, offsets: Array) -> "Whitened":
        """The statistics about means moved by `offsets` (N, C, D), which are overwritten."""
        offsets *= self.counts[:, :, None]
        return Whitened(self.counts, np.subtract(self.sums, offsets, out=offsets))


def whiten(ubm: Gmm, stats: Statistics, scale: float = 1.0) -> Whitened:
    """Each frame counts as `scale` of one."""
    sums = stats.zeroth[:, :, None] * ubm.means.astype(np.float32)
    np.subtract(stats.first, sums, out=sums)
    sums *= (scale * ubm.variances**-0.5).astype(np.float32)
    return Whitened(stats.zeroth * scale, sums)


@dataclass(frozen=True)
class Posterior:
    means: Array  # (N, R)
    second_moments: Array  # (N, P): packed E[ww']
    gain: float  # log-likelihood of the batch, less the UBM's


class Subspace:
    """Loadings (C, D, R), with each W_c'W_c packed so that a batch's precisions are one product."""

    def __init__(self, loadings: Array) -> None:
        self.loadings = np.ascontiguousarray(loadings, np.float32)
        components, dimension, self.rank = loadings.shape
        self._matrix = self.loadings.reshape(components * dimension, self.rank)
        self._grams: Array | None = None
        self._lock = Lock()

    def project(self, sums: Array) -> Array:
        """W'F: (N, C, D) to (N, R)."""
        return sums.reshape(len(sums), len(self._matrix)) @ self._matrix

    def expand(self, factors: Array) -> Array:
        """Ww: (N, R) to (N, C, D)."""
        offsets = factors.astype(np.float32, copy=False) @ self._matrix.T
        return offsets.reshape(len(factors), *self.loadings.shape[:2])

    def precisions(self, counts: Array) -> Array:
        """(N, P): packed Λ."""
        precisions = counts.astype(np.float32, copy=False) @ self._packed_grams()
        precisions[:, packed.diagonal_positions(self.rank)] += 1
        return precisions

    def means(self, stats: Whitened) -> Array:
        """(N, R): E[w]."""
        means = self.project(stats.sums)
        for rows in runs(len(means) if self.rank else 0, BATCH_SIZE):
            means[rows] = packed.solve(self.precisions(stats.counts[rows]), means[rows])
        return means

    def posterior(self, stats: Whitened) -> Posterior:
        linear = self.project(stats.sums)
        means, moments, log_dets = packed.gaussian_moments(self.precisions(stats.counts), linear)
        return Posterior(means, moments, float((np.vecdot(means, linear) - log_dets).sum() / 2))

    def _packed_grams(self) -> Array:
        """(C, P), made on first use: scoring with a large model often needs none."""
        with self._lock:
            if self._grams is None:
                grams = np.empty((len(self.loadings), packed.packed_size(self.rank)), np.float32)
                pieces = runs(len(grams) if self.rank else 0, COMPONENTS_PER_PIECE)
                list(parallel_map(lambda c: packed.pack_grams(self.loadings[c], grams[c]), pieces))
                self._grams = grams
            return self._grams


def runs(total: int, longest: int) -> list[slice]:
    """Cut range(total) into the fewest runs of at most `longest`, of nearly equal length."""
    count = -(-total // longest)
    return [slice(i * total // count, (i + 1) * total // count) for i in range(count)]


def batch_size(ubm: Gmm) -> int:
    return min(BATCH_SIZE, max(1, BATCH_BYTES // (4 * ubm.means.size)))


def working_bytes(ubm: Gmm, rank: int, copies: int = 1) -> int:
    """Memory for `copies` of a subspace with its packed products, and each thread's batch."""
    size, triangle = ubm.means.size, packed.packed_size(rank)
    model = 2 * size * rank + ubm.num_components * triangle
    return 4 * (copies * model + thread_count() * batch_size(ubm) * (3 * size + triangle))
