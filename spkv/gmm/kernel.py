"""The GMM kernel. Every frame in the toolkit goes through it.

A component's log-density is linear in [1, z, z²], so a block of frames needs one matrix product,
in float32 or `fixed_point`. One compiled pass then keeps the components near each frame's best.
Frames are first standardised to z, so that a large mean does not swamp a small spread.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkv.base.alignment import aligned_zeros
from spkv.base.arrays import Array
from spkv.base.simd import LANES, padded
from spkv.gmm import loops
from spkv.gmm.defaults import BEAM, EXACT_BEAM
from spkv.gmm.fixed_point import COMPONENTS_AT_ONCE, FEWEST_COMPONENTS, to_fixed_point
from spkv.gmm.model import Gmm, Statistics

TOP_BEAM = 16.0  # wider, since another model may favour what this one finds unlikely
PIECE_FRAMES = 4096  # float32 sums are flushed to float64 this often
BLOCK_DENSITIES = 1 << 17  # floats that one product gives, so that they stay in the cache
_NEVER = -1e36  # the log-density of a padding component

Moments = tuple[Array, float]  # (C, W) posterior-weighted sums of [1, z, z²]; the log-likelihood


@dataclass(frozen=True)
class Posteriors:
    """Sparse posteriors γ_t(c) of T frames; `loops` gives the layout."""

    offsets: Array
    components: Array
    values: Array
    log_likelihoods: Array  # (T,)

    def mix(self, table: Array) -> Array:
        """(T, K): each frame's posterior-weighted sum of the rows of `table` (C, K)."""
        mixed = loops.mix_rows(self.offsets, self.components, self.values, _pad_rows(table))
        return mixed[:, : table.shape[1]]

    def top(self, count: int) -> tuple[Array, Array]:
        """(T, count) likeliest components and their posteriors, best first."""
        return loops.top_components(self.offsets, self.components, self.values, count)


@dataclass(frozen=True)
class Shortlist:
    """A recording with each frame's top components, chosen once for any number of tied models."""

    design: Array  # (T, W)
    components: Array  # (T, count)
    log_weights: Array  # (T, count) log-posteriors, normalised within the shortlist

    def mean_ratios(self, tables: Array, rows: Array) -> Array:
        """The log-likelihood ratio per frame of each model `tables[rows]` to the kernel's."""
        rows = np.ascontiguousarray(rows, np.int64)
        vectors = (0,) * (tables.shape[2] // LANES)
        ratios = loops.tied_ratios(
            self.design, self.components, self.log_weights, tables, rows, vectors
        )
        return ratios / len(self.design)


@dataclass(frozen=True)
class GmmSums:
    """What EM and MAP need. Moments are about each component's own mean, and add over data."""

    zeroth: Array  # (C,)
    first: Array  # (C, D): Σ_t γ_t(c) (x_t − μ_c)
    second: Array  # (C, D): Σ_t γ_t(c) (x_t − μ_c)²
    log_likelihood: float

    @staticmethod
    def zeros(gmm: Gmm) -> "GmmSums":
        shape = gmm.means.shape
        return GmmSums(np.zeros(shape[0]), np.zeros(shape), np.zeros(shape), 0.0)


class Kernel:
    """A GMM packed for speed. Threads may share one."""

    def __init__(self, gmm: Gmm, beam: float = BEAM) -> None:
        self.gmm = gmm
        self._beam = min(beam, -_NEVER / 10)
        self._centre = gmm.global_mean.astype(np.float32)
        self._scale = (gmm.global_variance**-0.5).astype(np.float32)
        self._width = padded(2 * gmm.dimension + 1)
        columns = padded(gmm.num_components, max(loops.MASK_BITS, COMPONENTS_AT_ONCE))
        self._packed = np.zeros((2 * gmm.dimension + 2, columns), np.float32)  # whole pairs of rows
        self._packed[0] = _NEVER
        self._packed[: 2 * gmm.dimension + 1, : gmm.num_components] = self._coefficients(gmm).T
        self._rounded = None
        if beam < EXACT_BEAM and gmm.num_components >= FEWEST_COMPONENTS:
            means, expected = self._standardised_means(gmm), np.zeros(self._packed.shape)
            rows = [np.ones(len(means)), *means.T, *(means**2 + gmm.variances * self._scale**2).T]
            expected[: len(rows), : len(means)] = rows
            self._rounded = to_fixed_point(self._packed, expected)

    def posteriors(self, frames: Array) -> Posteriors:
        return self._posteriors(self._expand(frames), self._beam)

    def best_components(self, frames: Array) -> Array:
        """(T,) the likeliest component of each frame."""
        return self._posteriors(self._expand(frames), 0.0).top(1)[0][:, 0]

    def sums(self, frames: Array) -> GmmSums:
        return self.total_sums([self.moments(frames)])

    def moments(self, frames: Array) -> Moments:
        """The part of `sums` that threads should share out."""
        return self._add_up(self._moments(frames, 2 * self.gmm.dimension + 1))

    def total_sums(self, parts: Iterable[Moments]) -> GmmSums:
        moments, log_likelihood = self._add_up(parts)
        ends = 1, 1 + self.gmm.dimension, 1 + 2 * self.gmm.dimension
        zeroth, first, second, _ = np.split(moments, ends, axis=1)
        scale, means = self._scale.astype(float), self._standardised_means(self.gmm)
        second = (second - 2 * means * first + zeroth * means**2) / scale**2
        return GmmSums(zeroth[:, 0], (first - zeroth * means) / scale, second, log_likelihood)

    def statistics(self, recordings: Sequence[Array]) -> Statistics:
        zeroth = np.zeros((len(recordings), self.gmm.num_components), np.float32)
        first = np.zeros((len(recordings), *self.gmm.means.shape), np.float32)
        for n, frames in enumerate(recordings):
            for sums, _ in self._moments(frames, self.gmm.dimension + 1):
                loops.add_statistics(sums, self._centre, self._scale, zeroth[n], first[n])
        return Statistics(zeroth, first)

    def shortlist(self, frames: Array, count: int) -> Shortlist:
        """The `count` top components of each frame; with all of them, ratios are exact."""
        design = self._expand(frames)
        count = min(count, self.gmm.num_components)
        beam = -_NEVER / 10 if count == self.gmm.num_components else TOP_BEAM
        pieces = (self._posteriors(piece, beam).top(count) for piece in in_pieces(design))
        components, weights = map(np.concatenate, zip(*pieces, strict=True))
        with np.errstate(divide="ignore"):
            log_weights = np.log(weights / weights.sum(axis=1, keepdims=True))
        return Shortlist(design, components, log_weights)

    def tied_tables(self, gmms: Sequence[Gmm]) -> Array:
        """(M, C, W) for `Shortlist.mean_ratios`, from GMMs adapted from this one."""
        own = self._coefficients(self.gmm)
        return _pad_rows(np.stack([self._coefficients(gmm) - own for gmm in gmms]))

    def shifted_tables(self, shifts: Array) -> Array:
        """As `tied_tables`, but half as wide, for GMMs with means moved by `shifts` (M, C, D)."""
        means = self._standardised_means(self.gmm).astype(np.float32)
        precisions = (1 / (self.gmm.variances * self._scale**2)).astype(np.float32)
        tables = aligned_zeros(*shifts.shape[:2], padded(self.gmm.dimension + 1))
        for table, shift in zip(tables, shifts, strict=True):
            standardised = shift * self._scale
            table[:, 1 : 1 + self.gmm.dimension] = slopes = standardised * precisions
            table[:, 0] = -np.vecdot(slopes, means + standardised / 2)
        return tables

    def _expand(self, frames: Array) -> Array:
        if frames.shape[1:] != (self.gmm.dimension,):  # the loops check no bounds
            raise ValueError(f"frames of shape {frames.shape}, GMM of {self.gmm.means.shape}")
        frames = np.ascontiguousarray(frames, np.float32)
        return loops.expand(frames, self._centre, self._scale, self._width)

    def _posteriors(self, design: Array, beam: float) -> Posteriors:
        if self._rounded is not None and beam < EXACT_BEAM:
            return Posteriors(*loops.posteriors(design, self._rounded, float(beam)))
        size = max(loops.BLOCK_FRAMES, BLOCK_DENSITIES // self._packed.shape[1])
        blocks = in_pieces(design, size) if len(design) else [design]
        densities = (block[:, : len(self._packed)] @ self._packed for block in blocks)
        parts = [loops.posteriors(block, None, float(beam)) for block in densities]
        if len(parts) == 1:
            return Posteriors(*parts[0])
        offsets, *others = zip(*parts, strict=True)
        counts = np.concatenate([[0], *map(np.diff, offsets)])
        return Posteriors(counts.cumsum(), *map(np.concatenate, others))

    def _add_up(self, parts: Iterable[Moments]) -> Moments:
        total, log_likelihood = np.zeros((self.gmm.num_components, self._width)), 0.0
        for sums, part in parts:
            total += sums
            log_likelihood += part
        return total, log_likelihood

    def _moments(self, frames: Array, columns: int) -> Iterator[Moments]:
        """Those of each piece, in float32, for at least the first `columns`."""
        shape = self.gmm.num_components, padded(columns)
        for design in map(self._expand, in_pieces(frames)):
            found = self._posteriors(design, self._beam)
            sums = loops.sum_frames(found.offsets, found.components, found.values, design, shape)
            yield sums, found.log_likelihoods.sum()

    def _standardised_means(self, gmm: Gmm) -> Array:
        return (gmm.means - self._centre) * self._scale

    def _coefficients(self, gmm: Gmm) -> Array:
        """(C, 2D + 1): log w_c N(x; μ_c, Σ_c) as a linear function of [1, z, z²]."""
        means = self._standardised_means(gmm)
        precisions = 1 / (gmm.variances * self._scale.astype(float) ** 2)
        normalisers = np.log(2 * np.pi * gmm.variances) + means**2 * precisions
        constants = np.log(np.maximum(gmm.weights, 1e-300)) - normalisers.sum(axis=1) / 2
        return np.column_stack([constants, means * precisions, -precisions / 2])


def in_pieces(frames: Array, size: int = PIECE_FRAMES) -> Iterator[Array]:
    """Consecutive pieces, so that working memory does not grow with a recording."""
    return (frames[start : start + size] for start in range(0, len(frames), size))


def _pad_rows(table: Array) -> Array:
    width = table.shape[-1]
    rows = aligned_zeros(*table.shape[:-1], padded(width))
    rows[..., :width] = table
    return rows
