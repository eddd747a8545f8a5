"""Maximum-likelihood training of a GMM by EM, and MAP adaptation from the same sums."""

import logging
from collections.abc import Callable, Iterable

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import parallel_map_of_brief
from spkv.gmm.defaults import BEAM, VARIANCE_FLOOR
from spkv.gmm.kernel import PIECE_FRAMES, GmmSums, Kernel, in_pieces
from spkv.gmm.model import Gmm

log = logging.getLogger(__name__)

FEWEST_FRAMES = 3  # a component with fewer, and under a tenth of the average, is starved
SPLIT_DISTANCE = 1.2  # Mahalanobis distance from the old mean to each new one
# Frames per component while the mixture grows, and once it has its full size.
GROWING_FRAMES, SETTLING_FRAMES = 100, 300
ITERS_PER_SPLIT = 4
FEWEST_PIECES = 4  # so that small draws are shared among threads too


def accumulate(gmm: Gmm, blocks: Iterable[Array], beam: float = BEAM) -> GmmSums:
    """The E-step over blocks of (T, D) frames."""
    kernel = Kernel(gmm, beam)
    return kernel.total_sums(parallel_map_of_brief(kernel.moments, blocks))


def update(gmm: Gmm, sums: GmmSums, variance_floor: float = VARIANCE_FLOOR) -> Gmm:
    """The M-step. Starved components are replaced by halves of others."""
    fitted = _maximise(gmm, sums, variance_floor)
    if starved := gmm.num_components - fitted.num_components:
        log.info(f"reseeded {starved} starved components of {gmm.num_components}")
    return split(fitted, gmm.num_components, np.random.default_rng(starved))


def split(gmm: Gmm, num_components: int, rng: np.random.Generator) -> Gmm:
    """Halve the components with the most scatter until there are `num_components`."""
    while (missing := num_components - gmm.num_components) > 0:
        scatter = gmm.weights * (gmm.variances / gmm.global_variance).mean(axis=1)
        chosen = np.argsort(-scatter, kind="stable")[:missing]
        weights, means, variances = gmm.weights.copy(), gmm.means.copy(), gmm.variances[chosen]
        steps = SPLIT_DISTANCE * np.sqrt(variances / gmm.dimension)
        steps *= rng.choice([-1, 1], steps.shape)
        weights[chosen] /= 2
        means[chosen] -= steps
        gmm = Gmm(
            np.concatenate([weights, weights[chosen]]),
            np.concatenate([means, gmm.means[chosen] + steps]),
            np.concatenate([gmm.variances, variances]),
        )
    return gmm


def initialise(
    sample: Array,
    num_components: int,
    num_iters: int,
    rng: np.random.Generator,
    variance_floor: float = VARIANCE_FLOOR,
) -> Gmm:
    """Grow a mixture by splitting, then settle it for `num_iters` iterations.

    Early iterations are far from converged, so each sees only a fresh draw from `sample` (T, D).
    """

    def iterate(gmm: Gmm, frames_per_component: int) -> Gmm:
        count = min(frames_per_component * max(gmm.num_components, 32), len(sample))
        chosen, kernel = np.sort(rng.choice(len(sample), count, replace=False)), Kernel(gmm)
        pieces = in_pieces(chosen, min(PIECE_FRAMES, -(-count // FEWEST_PIECES)))
        moments = parallel_map_of_brief(
            lambda rows: kernel.moments(sample.take(rows, axis=0)), pieces
        )
        fitted = _maximise(gmm, kernel.total_sums(moments), variance_floor)
        return split(fitted, gmm.num_components, rng)

    _warn_of_too_few_frames(sample, num_components)
    mean, variance = _mean_and_variance(sample)
    gmm = Gmm(np.ones(1), mean[None], _usable(variance, mean, 0)[None])
    while gmm.num_components < num_components:
        gmm = split(gmm, min(num_components, gmm.num_components * 3 // 2 + 1), rng)
        for _ in range(ITERS_PER_SPLIT):
            gmm = iterate(gmm, GROWING_FRAMES)
    for _ in range(num_iters):
        gmm = iterate(gmm, SETTLING_FRAMES)
    return gmm


def sample_frames(blocks: Iterable[Array], share: float, rng: np.random.Generator) -> Array:
    """About `share` of the frames in each block, chosen at random."""
    counted = ((block, min(len(block), int(share * len(block)) + 1)) for block in blocks)
    drawn = (block.take(rng.permutation(len(block))[:count], axis=0) for block, count in counted)
    return np.concatenate([*drawn])


def map_adapt(
    root: Gmm, sums: GmmSums, relevance: float, variance_floor: float = VARIANCE_FLOOR
) -> Gmm:
    """Adapt weights, means and variances. Each component's prior is worth `relevance` frames."""
    counts = sums.zeroth[:, None] + relevance
    adaptation = sums.zeroth / counts[:, 0]
    weights = adaptation * sums.zeroth / sums.zeroth.sum() + (1 - adaptation) * root.weights
    shifts = sums.first / counts
    variances = (sums.second + relevance * root.variances) / counts - shifts**2
    floor = np.minimum(variance_floor * root.global_variance, root.variances)
    return Gmm(weights / weights.sum(), root.means + shifts, np.maximum(variances, floor))


def _mean_and_variance(frames: Array) -> tuple[Array, Array]:
    """In float64, by pieces: NumPy's own would copy all the frames, on one thread."""

    def average(add_up: Callable[[Array], Array]) -> Array:
        return np.sum([*parallel_map_of_brief(add_up, in_pieces(frames))], axis=0) / len(frames)

    mean = average(lambda piece: piece.sum(axis=0, dtype=float))
    return mean, average(lambda piece: np.square(piece - mean).sum(axis=0))


def _warn_of_too_few_frames(sample: Array, num_components: int) -> None:
    distinct: set[bytes] = set()
    for frame in sample:
        distinct.add(frame.tobytes())
        if len(distinct) == num_components:
            return
    log.warning(
        f"{len(distinct)} distinct frames cannot feed {num_components} components; "
        "starved ones are reseeded on top of others"
    )


def _maximise(gmm: Gmm, sums: GmmSums, variance_floor: float) -> Gmm:
    """The components that saw enough frames, re-estimated."""
    fed = sums.zeroth >= min(FEWEST_FRAMES, sums.zeroth.mean() / 10)
    counts = sums.zeroth[fed, None]
    shifts = sums.first[fed] / counts
    variances = sums.second[fed] / counts - shifts**2
    fitted = Gmm(counts[:, 0] / counts.sum(), gmm.means[fed] + shifts, variances)
    spread = _usable(fitted.global_variance, fitted.global_mean, gmm.global_variance)
    floor = variance_floor * spread
    return Gmm(fitted.weights, fitted.means, np.maximum(variances, floor))


def _usable(variance: Array, mean: Array, earlier_variance: Array | float) -> Array:
    """A constant dimension has no scale of its own, so it gets unit variance."""
    rounding_error = float(np.finfo(np.float32).eps) ** 2 * (mean**2 + earlier_variance)
    return np.where(variance > rounding_error, variance, 1.0)
