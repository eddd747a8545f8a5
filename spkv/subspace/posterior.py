"""The one E-step, for V, U and T alike: supervector = m + Ww, with w ~ N(0, I).

Statistics and loadings are whitened by the UBM, so Σ appears in no formula. Given counts N and
centred sums F, w has precision Λ = I + Σ_c N_c W_c'W_c and mean Λ⁻¹ W'F.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import parallel_for, runs, thread_count
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace import packed

if TYPE_CHECKING:
    from spkv.subspace.rounded import RoundedMatrix

Made = TypeVar("Made")

# Enough recordings to keep the matrix products at full speed.
BATCH_SIZE = 256
ROUNDED_BATCH_SIZE = 64
BATCH_BYTES = 56 << 20
COMPONENTS_PER_PIECE = 32
LARGEST_ERROR = 1.5e-3  # of a posterior mean, relative; the true one is about 0.4 of the estimate


@dataclass(frozen=True)
class Whitened:
    """Statistics about the UBM's means, in units of its standard deviations."""

    counts: Array  # (N, C)
    sums: Array  # (N, C, D): Σ_t γ_t(c) (x_t − m_c) / σ_c

    def add_to(self, pooled: "Whitened", rows: Array) -> None:
        """Add each recording to its row of `pooled`, whose arrays are contiguous."""
        from spkv.base.grouping import add_by_group  # loads LLVM

        self._require_fit(pooled.sums, rows)
        add_by_group(rows, self.counts, pooled.counts)
        add_by_group(rows, *(x.reshape(len(x), -1) for x in (self.sums, pooled.sums)))

    def recentre(self, offsets: Array, rows: Array | None = None) -> "Whitened":
        """Move the means, in place: each recording's by its row of `offsets` (M, C, D)."""
        from spkv.subspace.whitening import subtract_offsets  # loads LLVM

        rows = np.arange(len(self.sums)) if rows is None else rows
        self._require_fit(offsets, rows)
        subtract_offsets(self.counts, self.sums, offsets, rows)
        return self

    def _require_fit(self, table: Array, rows: Array) -> None:
        """The compiled loops check no index."""
        inside = ((rows >= 0) & (rows < len(table))).all()
        if not inside or (len(rows), *table.shape[1:]) != self.sums.shape:
            raise ValueError(f"rows of a table of shape {table.shape}, sums of {self.sums.shape}")


# Each reads and whitens one batch; they are called on threads.
Batches = Sequence[Callable[[], Whitened]]


class Whitener:
    """Each frame counts as `scale` of one."""

    def __init__(self, ubm: Gmm, scale: float = 1.0) -> None:
        self._means, self._scale = np.ascontiguousarray(ubm.means, np.float32), scale
        self._scales = np.ascontiguousarray(scale * ubm.variances**-0.5, np.float32)

    def apply(
        self, stats: Statistics, part: slice = slice(None), out: Array | None = None
    ) -> Whitened:
        """For a run of the components. The sums may go into `out`."""
        from spkv.subspace.whitening import whiten_sums  # loads LLVM

        zeroth, first = (np.ascontiguousarray(x, np.float32) for x in (stats.zeroth, stats.first))
        if first.shape[1:] != self._means.shape or zeroth.shape != first.shape[:2]:
            raise ValueError(f"statistics of shape {first.shape}, UBM of {self._means.shape}")
        if out is None:
            out = np.empty(first[:, part].shape, np.float32)
        whiten_sums(zeroth, first, self._means, self._scales, part.start or 0, out)
        return Whitened(zeroth[:, part] * self._scale, out)


def whiten(ubm: Gmm, stats: Statistics) -> Whitened:
    return Whitener(ubm).apply(stats)


@dataclass(frozen=True)
class Posterior:
    means: Array  # (N, R)
    second_moments: Array  # (N, P): packed E[ww']
    pivots: Array  # (N, R): the diagonal of Λ's Cholesky factor
    gains: Array  # (N,): log-likelihoods, less the UBM's


class Subspace:
    """Loadings (C, D, R), with each W_c'W_c packed so that a batch's precisions are one product.

    Unless `exact`, products are in 16 bits where they are faster so, and a posterior in which
    the rounding might show is worked out again in floats.
    """

    def __init__(self, loadings: Array, exact: bool = True) -> None:
        self.loadings = np.ascontiguousarray(loadings, np.float32)
        components, dimension, self.rank = loadings.shape
        self._matrix = self.loadings.reshape(components * dimension, self.rank)
        self._made: dict[str, Any] = {}
        self._lock = Lock()
        self.exact = exact or not _rounding_pays(components, self.rank)

    def project(self, sums: Array) -> Array:
        """W'F: (N, C, D) to (N, R)."""
        sums = sums.reshape(len(sums), len(self._matrix))
        if self.exact:
            return sums @ self._matrix
        return self._once(self._rounded_loadings).product(sums)[:, : self.rank]

    def expand(self, factors: Array) -> Array:
        """Ww: (N, R) to (N, C, D)."""
        offsets = factors.astype(np.float32, copy=False) @ self._matrix.T
        return offsets.reshape(len(factors), *self.loadings.shape[:2])

    def precisions(self, counts: Array) -> Array:
        """(N, P, and in 16 bits some padding): packed Λ."""
        if self.exact:
            precisions = counts.astype(np.float32, copy=False) @ self._once(self._float_grams)
        else:
            precisions = self._once(self._rounded_grams).product(counts)
        precisions[:, packed.diagonal_positions(self.rank)] += 1
        return precisions

    def means(self, stats: Whitened) -> Array:
        """(N, R): E[w]."""
        return self.solve(stats.counts, self._in_floats().project(stats.sums))

    def solve(self, counts: Array, linear: Array) -> Array:
        """(N, R): Λ⁻¹ times each row of `linear`, which is overwritten."""
        longest = BATCH_SIZE if self.exact else ROUNDED_BATCH_SIZE
        for rows in runs(len(linear) if self.rank else 0, longest):
            means, pivots = packed.solve(self.precisions(counts[rows]), linear[rows])
            if len(again := self._doubtful(counts[rows], pivots)):
                means[again] = self._in_floats().solve(counts[rows][again], linear[rows][again])
            linear[rows] = means
        return linear

    def posterior(self, stats: Whitened) -> Posterior:
        linear, matrices = self.project(stats.sums), self.precisions(stats.counts)
        means, pivots = packed.solve(matrices, linear, second_moments=True)
        gains = np.vecdot(means, linear) / 2 - np.log(pivots, dtype=float).sum(axis=1)
        found = Posterior(means, matrices[:, : packed.packed_size(self.rank)], pivots, gains)
        if len(again := self._doubtful(stats.counts, pivots)):
            exact = self._in_floats().posterior(Whitened(stats.counts[again], stats.sums[again]))
            for name, values in vars(found).items():
                values[again] = getattr(exact, name)
        return found

    def _doubtful(self, counts: Array, pivots: Array) -> Array:
        """The rows where rounding may show, as when one component has nearly all the frames.

        What matters is the noise in Λ's entries beside its squared Cholesky `pivots`.
        """
        if self.exact:
            return np.zeros(0, int)
        noise = self._once(self._rounded_grams).noise(counts, packed.diagonal_positions(self.rank))
        return np.flatnonzero(~(np.linalg.norm(noise / pivots**2, axis=1) <= LARGEST_ERROR))

    def _in_floats(self) -> "Subspace":
        return self if self.exact else self._once(self._exact_twin)

    def _once(self, make: Callable[[], Made]) -> Made:
        """Made on first use, by one thread: scoring with a large model often needs none."""
        with self._lock:
            if make.__name__ not in self._made:
                self._made[make.__name__] = make()
            return cast(Made, self._made[make.__name__])

    def _exact_twin(self) -> "Subspace":
        return Subspace(self.loadings)

    def _float_grams(self) -> Array:
        grams = np.empty((len(self.loadings), packed.packed_size(self.rank)), np.float32)
        pieces = runs(len(grams) if self.rank else 0, COMPONENTS_PER_PIECE)
        parallel_for(lambda c: packed.grams(self.loadings[c], grams[c]), pieces)
        return grams

    def _rounded_grams(self) -> "RoundedMatrix":
        from spkv.subspace.rounded import RoundedMatrix

        return RoundedMatrix(len(self.loadings), lambda c: packed.grams(self.loadings[c]))

    def _rounded_loadings(self) -> "RoundedMatrix":
        from spkv.subspace.rounded import RoundedMatrix

        return RoundedMatrix(len(self._matrix), lambda rows: self._matrix[rows])


def _rounding_pays(components: int, rank: int) -> bool:
    from spkv.subspace import rounded

    return rounded.pays(components, rank)


def batch_size(ubm: Gmm) -> int:
    return min(BATCH_SIZE, max(1, BATCH_BYTES // (4 * ubm.means.size)))


def working_bytes(ubm: Gmm, rank: int, copies: int = 1) -> int:
    """Memory for `copies` of a subspace with its packed products, and each thread's batch."""
    size, triangle = ubm.means.size, packed.packed_size(rank)
    model = 2 * size * rank + ubm.num_components * triangle
    return 4 * (copies * model + thread_count() * batch_size(ubm) * (3 * size + triangle))
