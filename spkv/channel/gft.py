"""Training of generalized feature transformations (Zhu, Ma, Li and Huo), steps 1 to 4.

Frames come as (channel, (T, D) block) pairs. Eqs. 7, 8 and 15 need the root's posteriors ζ only
through two vectors a frame: the precision p = Σ_m ζ(m) / σ_m² and the pull q = Σ_m ζ(m) μ_m / σ_m².
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from spkv.base.arrays import Array, add_fields
from spkv.base.grouping import add_by_group
from spkv.base.jit import kernel
from spkv.base.parallel import parallel_map
from spkv.channel.compensation import Transformer
from spkv.channel.model import ChannelGmms, Gft
from spkv.gmm import em
from spkv.gmm.defaults import BEAM
from spkv.gmm.kernel import GmmSums, Kernel, in_pieces
from spkv.gmm.model import Gmm

OUTER_PRODUCT_FRAMES = 256  # so that a block's products stay in cache
_TINY = np.finfo(float).tiny


class Step(Enum):
    MATRIX = "A"  # step 2-1
    BIAS = "b"  # step 2-2
    ROOT = "root"  # step 3


@dataclass(frozen=True)
class Priors:
    """What restrains the transforms."""

    matrix: float  # frames' worth of evidence that holds A at the identity
    bias: float  # and each bias at zero
    centre_biases: bool = False


@dataclass(frozen=True)
class GftSums:
    """The sums of one pass. What the last two fields hold depends on its step:

    step   quadratic                           linear
    A      (K, D, D, D): G_r, Eq. 7            (K, D, D): v_r, Eq. 8
    b      (K, C', D): denominator of Eq. 15   (K, C', D): its numerator
    root   nothing                             (C, 1 + 2D): the moments of `GmmSums`
    """

    counts: Array  # (K,): β, Eq. 10
    log_likelihood: float  # of the transformed frames, without the Jacobian
    quadratic: Array
    linear: Array


def schedule(n_total: int, n_theta: int, n_a: int, n_b: int, n_lambda: int) -> list[Step]:
    """One step for each pass over the data, from the paper's five iteration counts."""
    transforms = [Step.MATRIX] * n_a + [Step.BIAS] * n_b
    return (transforms * n_theta + [Step.ROOT] * n_lambda) * n_total


def initialise(root: Gmm, channels: ChannelGmms) -> Gft:
    """Step 1: identity matrices and zero biases."""
    count = len(channels.names)
    matrices = np.tile(np.eye(root.dimension), (count, 1, 1))
    biases = np.zeros((count, *channels.root.means.shape))
    return Gft(root.weights, root.means, root.variances, channels, matrices, biases)


def accumulate(
    gft: Gft, step: Step, blocks: Iterable[tuple[int, Array]], beam: float = BEAM
) -> GftSums:
    root, transformer = Kernel(gft, beam), Transformer(gft, beam=beam)
    if step is Step.ROOT:
        return _accumulate_root(gft, root, transformer, blocks)
    table = np.hstack([1 / gft.variances, gft.means / gft.variances])

    def add_up(block: tuple[int, Array]) -> tuple[int, int, float, Array, Array]:
        channel, y = block
        best = transformer.kernels[channel].best_components(y)  # Eq. 16
        scaled, bias = y @ gft.matrices[channel].T, gft.biases[channel][best]
        posteriors = root.posteriors(scaled + bias)  # Eq. 14
        p, q = np.hsplit(posteriors.mix(table).astype(float), 2)
        if step is Step.MATRIX:
            quadratic, linear = _weighted_scatters(p.astype(np.float32), y), (q - p * bias).T @ y
        else:
            size = gft.biases.shape[1]
            quadratic, linear = _sum_by(best, p, size), _sum_by(best, q - p * scaled, size)
        return channel, len(y), posteriors.log_likelihoods.sum(), quadratic, linear

    linear = np.zeros_like(gft.matrices if step is Step.MATRIX else gft.biases)
    quadratic = np.zeros(linear.shape + (gft.dimension,) * (step is Step.MATRIX))
    counts, log_likelihood = np.zeros(len(linear)), 0.0
    pieces = ((channel, piece) for channel, block in blocks for piece in in_pieces(block))
    for channel, count, likelihood, more_quadratic, more_linear in parallel_map(add_up, pieces):
        counts[channel] += count
        log_likelihood += likelihood
        quadratic[channel] += more_quadratic
        linear[channel] += more_linear
    return GftSums(counts, log_likelihood, quadratic, linear)


def update(gft: Gft, step: Step, sums: GftSums, priors: Priors) -> Gft:
    # The priors are those of frames with the root's average precision and its spread.
    precision = gft.weights @ (1 / gft.variances)  # (D,)
    if step is Step.MATRIX:
        stiffness = priors.matrix * np.outer(precision, gft.global_variance)
        per_channel = zip(gft.matrices, sums.quadratic, sums.linear, sums.counts, strict=True)
        return replace(gft, matrices=np.array([update_matrix(*c, stiffness) for c in per_channel]))
    if step is Step.BIAS:
        denominators = sums.quadratic + priors.bias * precision
        return replace(gft, biases=update_biases(sums, denominators, priors.centre_biases))
    zeroth, first, second = np.split(sums.linear, [1, 1 + gft.dimension], axis=1)
    root = em.update(gft, GmmSums(zeroth[:, 0], first, second, sums.log_likelihood))
    return replace(gft, weights=root.weights, means=root.means, variances=root.variances)


def update_matrix(matrix: Array, g: Array, v: Array, beta: float, stiffness: Array) -> Array:
    """Eqs. 6 and 9 to 13, row by row, with the penalty ½ Σ stiffness ∘ (A − I)²."""
    if beta == 0:
        return np.eye(len(matrix))
    matrix = matrix.copy()
    for r in range(len(matrix)):
        g_r, v_r = g[r] + np.diag(stiffness[r]), v[r].copy()
        v_r[r] += stiffness[r, r]
        p_r = np.linalg.inv(matrix)[:, r]  # the cofactors over det A, a scale that cancels
        p_over_g, v_over_g = np.linalg.solve(g_r, np.column_stack([p_r, v_r])).T
        epsilon_1, epsilon_2 = p_over_g @ p_r, p_over_g @ v_r
        root = np.sqrt(epsilon_2**2 + 4 * beta * epsilon_1)
        alphas = (np.array([root, -root]) - epsilon_2) / (2 * epsilon_1)
        q_c = beta * np.log(np.abs(alphas * epsilon_1 + epsilon_2)) - alphas**2 * epsilon_1 / 2
        matrix[r] = alphas[np.argmax(q_c)] * p_over_g + v_over_g
    return matrix


def update_biases(sums: GftSums, denominators: Array, centre: bool) -> Array:
    """Eq. 15. A component that saw no frame has a zero numerator, and so a zero bias.

    No Jacobian restrains the biases, so much of what they learn is the same in every channel: a
    pull onto the root's means, which takes the speaker out. Centring removes that common part.
    """
    numerators = sums.linear
    if centre:
        common = numerators.sum(axis=0) / np.maximum(sums.quadratic.sum(axis=0), _TINY)
        numerators = numerators - sums.quadratic * common
    return numerators / np.maximum(denominators, _TINY)


def objective(gft: Gft, sums: GftSums) -> float:
    """Eq. 5 per frame, with the Jacobian log|det A| that Eqs. 6 and 13 maximise."""
    jacobians = sums.counts @ np.linalg.slogdet(gft.matrices).logabsdet
    return (sums.log_likelihood + jacobians) / sums.counts.sum()


def _accumulate_root(
    gft: Gft, root: Kernel, transformer: Transformer, blocks: Iterable[tuple[int, Array]]
) -> GftSums:
    def add_up(block: tuple[int, Array]) -> tuple[int, int, GmmSums]:
        channel, y = block
        return channel, len(y), root.sums(transformer.remove(channel, y))

    counts, total = np.zeros(len(gft.matrices)), GmmSums.zeros(gft)
    for channel, count, sums in parallel_map(add_up, blocks):
        counts[channel] += count
        total = add_fields(total, sums)
    moments = np.column_stack([total.zeroth, total.first, total.second])
    return GftSums(counts, total.log_likelihood, np.zeros(0), moments)


def _weighted_scatters(weights: Array, frames: Array) -> Array:
    """(D, D, D): Σ_t weights[t, r] y_t y_t' for each r, as one product with packed triangles.

    The product is in float32, so it takes [y − mean, 1], and the mean is put back in float64.
    """
    dimension, size, mean = frames.shape[1], OUTER_PRODUCT_FRAMES, frames.mean(axis=0)
    centred = np.column_stack([frames - mean, np.ones(len(frames), frames.dtype)])
    blocks = zip(in_pieces(weights, size), in_pieces(centred, size), strict=True)
    packed = sum((_packed_outer_products(z.T.copy()) @ block).T for block, z in blocks)
    rows, columns = np.tril_indices(dimension + 1)
    scatters = np.empty((dimension, dimension + 1, dimension + 1))
    scatters[:, rows, columns] = scatters[:, columns, rows] = packed
    restore = np.column_stack([np.eye(dimension), mean])
    return restore @ scatters @ restore.T


@kernel
def _packed_outer_products(tracks: Array) -> Array:
    """(D, T) to (P, T): time runs along the rows, which are long enough to vectorise."""
    dimension, count = tracks.shape
    products = np.empty((dimension * (dimension + 1) // 2, count), np.float32)
    for i in range(dimension):
        for j in range(i + 1):
            row = products[i * (i + 1) // 2 + j]
            for t in range(count):
                row[t] = tracks[i, t] * tracks[j, t]
    return products


def _sum_by(groups: Array, values: Array, num_groups: int) -> Array:
    add_by_group(groups, values, sums := np.zeros((num_groups, values.shape[1])))
    return sums
