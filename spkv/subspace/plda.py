"""Two-covariance PLDA, with the centring, projection and length normalisation ahead of it.

In the model's own coordinates a speaker is s ~ N(0, diag ψ) and a recording is s + N(0, I).
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkv.base.arrays import Array
from spkv.subspace import discriminant
from spkv.subspace.sessions import group_means, supported_rank

log = logging.getLogger(__name__)

PROJECTIONS = ("none", "lda", "nda")
# Of the mean variance. Length normalisation can leave a direction with none within speakers.
VARIANCE_FLOOR = 1e-6


@dataclass(frozen=True)
class Plda:
    KIND: ClassVar[str] = "plda"

    centre: Array  # (D,)
    projection: Array  # (D, R)
    length_norm: bool
    mean: Array  # (R,), after the steps above
    transform: Array  # (R, R): makes the within-speaker covariance I and the between diag ψ
    between: Array  # (R,): ψ

    def coordinates(self, vectors: Array) -> Array:
        """(N, D) to (N, R), in float64."""
        projected = _prepare(vectors - self.centre, self.projection, self.length_norm)
        return (projected - self.mean) @ self.transform


@dataclass(frozen=True)
class PldaOptions:
    projection: str = "none"
    dim: int | None = None
    neighbours: int = 4
    shrinkage: float = 0.0
    length_norm: bool = True
    smoothing: float = 0.0
    num_iters: int = 10


def train_plda(
    vectors: Array, speakers: Sequence[Array], options: PldaOptions, weights: Array | float = 1.0
) -> tuple[Plda, list[float]]:
    """The model, and the log-likelihood per vector before each iteration.

    A speaker of weight w counts as w copies of that speaker, except in NDA's scatter.
    """
    shares = discriminant.speaker_shares(speakers, weights)
    centre = shares @ group_means(vectors.astype(float), speakers)
    centred = vectors - centre
    projection = _fit_projection(centred, speakers, options, weights)
    projected = _prepare(centred, projection, options.length_norm)
    mean = shares @ group_means(projected, speakers)
    within, between, curve = fit_covariances(projected - mean, speakers, options.num_iters, weights)
    transform, variances = diagonalise(within + options.smoothing * between, between)
    return Plda(centre, projection, options.length_norm, mean, transform, variances), curve


def fit_covariances(
    vectors: Array, speakers: Sequence[Array], num_iters: int, weights: Array | float = 1.0
) -> tuple[Array, Array, list[float]]:
    """EM for the within- and between-speaker covariances of centred vectors."""
    dimension = vectors.shape[1]
    means, sizes = group_means(vectors, speakers), np.array([[len(group)] for group in speakers])
    shares = discriminant.speaker_shares(speakers, weights)  # of the vectors
    mean_size = 1 / np.sum(shares / sizes[:, 0])
    votes = mean_size * shares / sizes[:, 0]  # shares of the speakers
    scatter = discriminant.within_covariance(vectors, speakers, weights)
    scatter += VARIANCE_FLOOR * (np.square(vectors).mean() or 1) * np.eye(dimension)
    # EM is slow to take the noise of a speaker's mean out of ψ, so start with it taken out.
    within, mean_noise = scatter * mean_size / (mean_size - 1), votes @ (1 / sizes[:, 0])
    transform, psi = diagonalise(within, means.T * votes @ means)
    back = within @ transform
    between = back * np.maximum(psi - mean_noise, mean_noise / 100) @ back.T
    curve = []
    for _ in range(num_iters):
        transform, psi = diagonalise(within, between)
        observed, variances = means @ transform, psi / (1 + sizes * psi)
        expected = sizes * variances * observed
        gaps, back = observed - expected, within @ transform  # back is transform⁻ᵀ
        misfit = shares @ (np.log1p(sizes * psi) / sizes + gaps * observed).sum(axis=1)
        misfit += np.sum(transform * (scatter @ transform)) + np.linalg.slogdet(within)[1]
        curve.append(-(misfit + dimension * np.log(2 * np.pi)) / 2)
        between = back @ (expected.T * votes @ expected + np.diag(votes @ variances)) @ back.T
        within = scatter + back @ (gaps.T * shares @ gaps + np.diag(shares @ variances)) @ back.T
    return within, between, curve


def diagonalise(within: Array, between: Array) -> tuple[Array, Array]:
    """A and ψ, largest first, with A' within A = I and A' between A = diag ψ."""
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    variances, axes = np.linalg.eigh(whitening.T @ between @ whitening)
    return whitening @ axes[:, ::-1], np.maximum(variances[::-1], 0)


def _prepare(centred: Array, projection: Array, length_norm: bool) -> Array:
    projected = centred @ projection
    return discriminant.unit_length(projected) if length_norm else projected


def _fit_projection(
    centred: Array, speakers: Sequence[Array], options: PldaOptions, weights: Array | float
) -> Array:
    """Whiten within speakers, in the subspace that the data supports, then keep `dim` axes."""
    total, dimension = centred.shape
    freedom = total - len(speakers)
    # With as many dimensions as degrees of freedom, S_w's smallest eigenvalues are near zero.
    usable = dimension if freedom >= 2 * dimension else max(1, freedom // 2)
    if options.projection == "none" and options.dim:
        usable = min(usable, options.dim)
    axes = discriminant.principal_axes(centred, usable)
    whitening = discriminant.within_whitening(
        centred @ axes, speakers, usable, options.shrinkage, weights
    )
    projection = axes @ whitening
    rank = projection.shape[1]
    discriminant.require_variation(rank)
    if rank < min(dimension, options.dim or dimension):
        log.warning(
            f"{total} vectors of {len(speakers)} speakers support {rank} of the {dimension} "
            "dimensions; working in that subspace"
        )
    if options.projection == "none":
        return projection
    white, limits = centred @ projection, {"the dimensions supported": rank}
    if options.projection == "lda":
        limits["one less than the speakers"] = len(speakers) - 1
        scatter = discriminant.between_covariance(white, speakers, weights)
    else:
        scatter = discriminant.nonparametric_scatter(white, speakers, options.neighbours)
    dim = supported_rank("--dim", options.dim or min(limits.values()), limits)
    return projection @ np.linalg.eigh(scatter)[1][:, ::-1][:, :dim]
