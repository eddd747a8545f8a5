"""Training one subspace: a few cheap warm-up passes, then EM with minimum divergence.

From a random start, EM spends its first passes finding the principal directions. If each
recording's counts were n p_c, with p the UBM's weights, then F_c / √N_c would be √(n p_c) W_c w
plus white noise, and those directions would be plain principal components. The warm-up finds
them by subspace iteration, which needs no posterior.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import cast

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import Result, parallel_for, parallel_map, runs, shared_threads
from spkv.base.recycling import Recycler
from spkv.gmm.model import Gmm
from spkv.subspace import packed
from spkv.subspace.delicate import delicate_components
from spkv.subspace.posterior import COMPONENTS_PER_PIECE, Batches, Posterior, Subspace, Whitened
from spkv.subspace.totals import Total

# A component that saw no frames gets zero loadings, not a singular system.
RIDGE_FRAMES = 1e-3
# A direction that the warm-up finds no stronger than noise keeps this much, for EM to grow.
WEAKEST_SIGNAL = 0.1
TINY = 1e-12


@dataclass(frozen=True)
class SubspaceSums:
    """Sums over recordings, or over speakers. A warm-up pass has no second moments."""

    cross: Array  # (C, D, R): Σ F_c E[w]'
    second: Array  # (C, P): Σ N_c E[ww'], packed
    prior: Array  # (P,): Σ E[ww'], packed
    count: int
    frames: float
    objective: float

    @property
    def objective_per_frame(self) -> float:
        return self.objective / max(self.frames, TINY)


@dataclass(frozen=True)
class Schedule:
    """The passes that train one subspace, counted from 0."""

    warm_ups: int
    iterations: int
    exact: bool = True  # as in `Subspace`

    def names(self, symbol: str) -> list[str]:
        warm_up = [f"{symbol} warm-up, variance found per frame"]
        return warm_up * self.warm_ups + [f"{symbol} log-likelihood gain"] * self.iterations

    def accumulate(self, index: int, ubm: Gmm, loadings: Array, batches: Batches) -> SubspaceSums:
        if index < self.warm_ups:
            return accumulate_warm_up(ubm, loadings, batches, self.exact)
        return accumulate_em(loadings, batches, self.exact)

    def update(self, index: int, ubm: Gmm, loadings: Array, sums: SubspaceSums) -> Array:
        return update_warm_up(ubm, loadings, sums) if index < self.warm_ups else update_em(sums)


def random_loadings(ubm: Gmm, rank: int, rng: np.random.Generator) -> Array:
    """Whitened loadings that move each mean by about a third of a standard deviation."""
    bits = cast(np.random.PCG64, rng.bit_generator)
    steps = -(-ubm.dimension * rank // 2)  # of the stream for each component; one gives two floats
    origin = deepcopy(bits)
    bits.advance(ubm.num_components * steps)

    def draw(components: slice) -> Array:
        stream = np.random.Generator(deepcopy(origin).advance(components.start * steps))
        values = stream.random((*ubm.means[components].shape, rank), np.float32)
        return (values - 0.5) / max(rank, 1) ** 0.5

    return _by_components(draw, (*ubm.means.shape, rank))


def accumulate_em(loadings: Array, batches: Batches, exact: bool = True) -> SubspaceSums:
    subspace, (components, dimension, rank) = Subspace(loadings, exact), loadings.shape
    cross, prior = Total(rank, components * dimension), np.zeros(packed.packed_size(rank))
    second = Total(components, len(prior))

    def expect(stats: Whitened) -> tuple[Whitened, Posterior, Array, Array]:
        posterior = subspace.posterior(stats)
        in_floats = np.ones(components, bool)
        if not subspace.exact:
            in_floats = delicate_components(stats.counts, posterior, len(batches))
        return stats, posterior, in_floats, posterior.second_moments.sum(axis=0)

    count, frames, gain = 0, 0.0, 0.0
    with shared_threads():
        for stats, posterior, in_floats, moments in _each_batch(expect, batches):
            sums = stats.sums.reshape(len(stats.sums), -1)
            cross.add(posterior.means, sums, float_columns=in_floats.repeat(dimension))
            second.add(stats.counts, posterior.second_moments, float_rows=in_floats)
            prior += moments
            count += len(stats.counts)
            frames += float(stats.counts.sum(dtype=float))
            gain += float(posterior.gains.sum())
            del stats, posterior, sums  # so that the next batch can have their memory
    return SubspaceSums(_like(loadings, cross), second.value, prior, count, frames, gain)


def update_em(sums: SubspaceSums) -> Array:
    """W_c = (Σ F_c E[w]') (Σ N_c E[ww'])⁻¹, then minimum divergence: the factors' measured
    covariance moves into W, so that their prior is N(0, I) again."""
    rank = sums.cross.shape[2]
    spread = np.linalg.cholesky(packed.unpack(sums.prior, rank) / sums.count).astype(np.float32)

    def solve(components: slice) -> Array:
        second = sums.second[components].copy()
        second[:, packed.diagonal_positions(rank)] += RIDGE_FRAMES
        solved = packed.solve_rows(second, sums.cross[components])
        return (solved.reshape(-1, rank) @ spread).reshape(solved.shape)

    return _by_components(solve, sums.cross.shape)


def accumulate_warm_up(ubm: Gmm, loadings: Array, batches: Batches, exact: bool) -> SubspaceSums:
    """`cross` is the scatter of F / √N times the current directions."""
    directions, memory = Subspace(_directions(ubm, loadings), exact), Recycler()

    def project(stats: Whitened) -> tuple[Array, Array, float]:
        scales = np.maximum(stats.counts, TINY)[:, :, None] ** -0.5
        scaled = np.multiply(stats.sums, scales, out=memory.empty(*stats.sums.shape))
        return scaled, directions.project(scaled), float(stats.counts.sum(dtype=float))

    cross, count, frames, variance = Total(directions.rank, ubm.means.size), 0, 0.0, 0.0
    with shared_threads():
        for scaled, coordinates, batch_frames in _each_batch(project, batches):
            cross.add(coordinates, scaled.reshape(len(scaled), -1), directions.exact)
            count += len(scaled)
            frames += batch_frames
            variance += float(np.square(coordinates).sum(dtype=float))
            del scaled  # as in `accumulate_em`
    return SubspaceSums(_like(loadings, cross), np.zeros(0), np.zeros(0), count, frames, variance)


def update_warm_up(ubm: Gmm, loadings: Array, sums: SubspaceSums) -> Array:
    """With covariance S, directions Q and Y = SQ, take the principal axes of Y (Q'Y)⁻¹ Y' ≈ S."""
    rank, directions, root_weights = (
        loadings.shape[2],
        _directions(ubm, loadings),
        _root_weights(ubm),
    )

    def image(components: slice) -> Array:
        return sums.cross[components].reshape(-1, rank) / sums.count

    def products(components: slice) -> Array:
        y = image(components)
        return np.stack([directions[components].reshape(-1, rank).T @ y, y.T @ y])

    overlap, scatter = _sum_over_components(products, len(loadings))
    values, axes = np.linalg.eigh(overlap)
    root = axes / np.sqrt(np.maximum(values, 1e-6 * values[-1] + TINY))
    variances, rotation = np.linalg.eigh(root.T @ scatter @ root)
    signal = np.maximum(variances - 1, WEAKEST_SIGNAL) * sums.count / max(sums.frames, TINY)
    mixing = root @ rotation * np.sqrt(signal / np.maximum(variances, WEAKEST_SIGNAL))

    def mix(components: slice) -> Array:
        return (image(components) @ mixing).reshape(-1, ubm.dimension, rank) / root_weights[
            components
        ]

    return _by_components(mix, loadings.shape)


def _directions(ubm: Gmm, loadings: Array) -> Array:
    """√p_c W_c, with columns of unit length."""
    root_weights = _root_weights(ubm)

    def squares(components: slice) -> Array:
        scaled = loadings[components] * root_weights[components]
        return np.einsum("cdr,cdr->r", scaled, scaled)

    lengths = np.sqrt(_sum_over_components(squares, len(loadings))) + TINY
    return _by_components(lambda c: loadings[c] * (root_weights[c] / lengths), loadings.shape)


def _root_weights(ubm: Gmm) -> Array:
    return np.sqrt(np.maximum(ubm.weights, 1e-6), dtype=np.float32)[:, None, None]


def _by_components(make: Callable[[slice], Array], shape: tuple[int, ...]) -> Array:
    """An array whose runs of components are made on threads."""
    whole = np.empty(shape, np.float32)
    pieces = runs(len(whole), COMPONENTS_PER_PIECE)
    parallel_for(lambda components: np.copyto(whole[components], make(components)), pieces)
    return whole


def _sum_over_components(term: Callable[[slice], Array], count: int) -> Array:
    return reduce(np.add, parallel_map(term, runs(count, COMPONENTS_PER_PIECE)))


def _each_batch(work: Callable[[Whitened], Result], batches: Batches) -> Iterator[Result]:
    """The sums are too large for threads to have their own. So they share out the adding of each
    result, and only then does one of them start on another batch."""
    return parallel_map(lambda read: work(read()), batches, spare=0)


def _like(loadings: Array, total: Total) -> Array:
    """(R, CD) seen as (C, D, R)."""
    return total.value.T.reshape(loadings.shape)
