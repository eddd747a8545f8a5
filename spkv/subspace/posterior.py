"""The one E-step, for V, U and T alike: supervector = m + Ww, with w ~ N(0, I).

Statistics and loadings are whitened by the UBM, so Σ appears in no formula. Given counts N and
centred sums F, w has precision Λ = I + Σ_c N_c W_c'W_c and mean Λ⁻¹ W'F.
"""

from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import parallel_map, thread_count
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace import packed

if TYPE_CHECKING:
    from spkv.subspace.rounded import RoundedGrams

# Enough recordings to keep the matrix products at full speed.
BATCH_SIZE = 256
ROUNDED_BATCH_SIZE = 64
BATCH_BYTES = 56 << 20
COMPONENTS_PER_PIECE = 32
CACHE_BYTES = 1 << 20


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
    means, scales = ubm.means.astype(np.float32), (scale * ubm.variances**-0.5).astype(np.float32)
    sums = np.empty(stats.first.shape, np.result_type(stats.zeroth, means))
    for rows in runs(len(sums), max(1, CACHE_BYTES // means.nbytes)):
        piece = np.multiply(stats.zeroth[rows, :, None], means, out=sums[rows])
        np.subtract(stats.first[rows], piece, out=piece)
        piece *= scales
    return Whitened(stats.zeroth * scale, sums)


@dataclass(frozen=True)
class Posterior:
    means: Array  # (N, R)
    second_moments: Array  # (N, P): packed E[ww']
    gain: float  # log-likelihood of the batch, less the UBM's


class Subspace:
    """Loadings (C, D, R), with each W_c'W_c packed so that a batch's precisions are one product.

    Unless `exact`, that product is in 16 bits where it is faster so and the rounding does not show.
    """

    def __init__(self, loadings: Array, exact: bool = True) -> None:
        self.loadings = np.ascontiguousarray(loadings, np.float32)
        components, dimension, self.rank = loadings.shape
        self._matrix = self.loadings.reshape(components * dimension, self.rank)
        self._grams: Array | None = None
        self._rounded: RoundedGrams | None = None
        self._exact, self._lock = exact, Lock()

    def project(self, sums: Array) -> Array:
        """W'F: (N, C, D) to (N, R)."""
        return sums.reshape(len(sums), len(self._matrix)) @ self._matrix

    def expand(self, factors: Array) -> Array:
        """Ww: (N, R) to (N, C, D)."""
        offsets = factors.astype(np.float32, copy=False) @ self._matrix.T
        return offsets.reshape(len(factors), *self.loadings.shape[:2])

    def precisions(self, counts: Array) -> Array:
        """(N, P): packed Λ, in floats."""
        precisions = counts.astype(np.float32, copy=False) @ self._packed_grams()
        precisions[:, packed.diagonal_positions(self.rank)] += 1
        return precisions

    def means(self, stats: Whitened) -> Array:
        """(N, R): E[w]."""
        return self.solve(stats.counts, self.project(stats.sums))

    def solve(self, counts: Array, linear: Array) -> Array:
        """(N, R): Λ⁻¹ times each row of `linear`, which is overwritten."""
        longest = ROUNDED_BATCH_SIZE if self._rounded_grams() else BATCH_SIZE
        for rows in runs(len(linear) if self.rank else 0, longest):
            linear[rows] = self._solve(counts[rows], linear[rows], second_moments=False)[0]
        return linear

    def posterior(self, stats: Whitened) -> Posterior:
        linear = self.project(stats.sums)
        means, pivots, moments = self._solve(stats.counts, linear, second_moments=True)
        gains = np.vecdot(means, linear) / 2 - np.log(pivots, dtype=float).sum(axis=1)
        return Posterior(means, moments, float(gains.sum()))

    def _solve(
        self, counts: Array, linear: Array, second_moments: bool
    ) -> tuple[Array, Array, Array]:
        """The means, the Cholesky pivots, and the matrices as `packed.solve` leaves them."""
        rounded, size = self._rounded_grams(), packed.packed_size(self.rank)
        matrices = (rounded or self).precisions(counts)
        means, pivots = packed.solve(matrices, linear, second_moments)
        if rounded and len(rows := rounded.doubtful(counts, pivots)):
            exact = self.precisions(counts[rows])
            means[rows], pivots[rows] = packed.solve(exact, linear[rows], second_moments)
            matrices[rows, :size] = exact
        return means, pivots, matrices[:, :size]

    def _rounded_grams(self) -> "RoundedGrams | None":
        if self._exact:
            return None
        from spkv.subspace import rounded

        with self._lock:
            if self._rounded is None and rounded.pays(len(self.loadings), self.rank):
                self._rounded = rounded.RoundedGrams(self.loadings)
            return self._rounded

    def _packed_grams(self) -> Array:
        """(C, P), made on first use: scoring with a large model often needs none."""
        with self._lock:
            if self._grams is None:
                grams = np.empty((len(self.loadings), packed.packed_size(self.rank)), np.float32)
                pieces = runs(len(grams) if self.rank else 0, COMPONENTS_PER_PIECE)
                list(parallel_map(lambda c: packed.grams(self.loadings[c], grams[c]), pieces))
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
