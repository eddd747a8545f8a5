"""Fishervoice: cut a supervector into slices, and project each by PCA, within-speaker whitening
and the nonparametric between-speaker scatter (Eqs. 9 to 13).

Without D, slice k of a centred supervector is V_k y. In an orthonormal basis of its own that
is (V_k'V_k)^½ y, so the supervector is never formed and each projection acts on y.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import parallel_map
from spkv.gmm.model import Statistics
from spkv.subspace import discriminant
from spkv.subspace.jfa import Jfa
from spkv.subspace.sessions import supported_rank

log = logging.getLogger(__name__)

PAPER_SLICES = 16


@dataclass(frozen=True)
class Fishervoice:
    """The inputs are y for a JFA without D, supervectors for one with D, else any vectors."""

    KIND: ClassVar[str] = "fishervoice"

    jfa: Jfa | None
    supervector: str
    mean: Array  # of the training inputs
    projections: tuple[Array, ...]  # W_k of Eq. 12: from y, or from slice k of the input

    @property
    def in_factor_space(self) -> bool:
        return self.jfa is not None and self.jfa.residual is None

    def centred_inputs(self, recordings: Statistics | Array) -> Array:
        return fishervoice_inputs(self.jfa, self.supervector, recordings) - self.mean

    def extract(self, recordings: Statistics | Array) -> Array:
        """The reference vectors O: every slice's projection, end to end."""
        inputs = self.centred_inputs(recordings)
        if self.in_factor_space:
            return np.hstack([inputs @ projection for projection in self.projections])
        ends = np.cumsum([len(projection) for projection in self.projections])
        slices = np.split(inputs, ends[:-1], axis=1)
        return np.hstack([part @ w for part, w in zip(slices, self.projections, strict=True)])


@dataclass(frozen=True)
class FishervoiceOptions:
    supervector: str = "weighted"
    num_slices: int | None = None
    pca_dim: int = 299
    within_dim: int = 298
    between_dim: int = 295
    neighbours: int = 4
    exponent: float = 1.0
    shrinkage: float = 0.0
    second_projection: bool = False

    def slices_of(self, length: int) -> int:
        """By default the paper's number, or fewer where slices would be too short to need PCA."""
        return self.num_slices or max(1, min(PAPER_SLICES, length // self.pca_dim))


def fishervoice_inputs(jfa: Jfa | None, supervector: str, recordings: Statistics | Array) -> Array:
    if jfa is None:
        return np.asarray(recordings)
    factors = jfa.factors(recordings)
    return factors if jfa.residual is None else jfa.supervectors(factors, supervector)


def train_fishervoice(
    jfa: Jfa | None, inputs: Array, speakers: Sequence[Array], options: FishervoiceOptions
) -> Fishervoice:
    """`inputs` are the training recordings' `fishervoice_inputs`."""
    mean = inputs.mean(axis=0, dtype=float)
    length = inputs.shape[1] if jfa is None else jfa.ubm.means.size
    count = supported_rank("--num-slices", options.slices_of(length), {"the dimension": length})

    def train_slice(index: int) -> tuple[Array, list[int]]:
        part = slice(index * length // count, (index + 1) * length // count)
        if jfa is None or jfa.residual is not None:
            return fit_slice(inputs[:, part] - mean[part], speakers, options)
        scale = jfa.supervector_map(options.supervector)[1][part, None]
        root = discriminant.gram_root(scale * jfa.voices.reshape(length, -1)[part])
        projection, ranks = fit_slice((inputs - mean) @ root, speakers, options)
        return root @ projection, ranks

    projections, ranks = zip(*parallel_map(train_slice, range(count)), strict=True)
    discriminant.require_variation(sum(between for _, _, between in ranks))
    asked = {"pca": options.pca_dim, "within": options.within_dim, "between": options.between_dim}
    for (name, wanted), least in zip(asked.items(), np.min(ranks, axis=0), strict=True):
        cause = f"what {len(inputs)} vectors of {len(speakers)} speakers support in a slice"
        supported_rank(f"--{name}-dim", wanted, {cause: int(least)})
    log.info(f"{count} slices take {length} dimensions to {sum(last for *_, last in ranks)}")
    single = tuple(projection.astype(np.float32) for projection in projections)
    return Fishervoice(jfa, options.supervector, mean.astype(np.float32), single)


def fit_slice(
    vectors: Array, speakers: Sequence[Array], options: FishervoiceOptions
) -> tuple[Array, list[int]]:
    """W_k = W_k1 W_k2 W_k3 for centred `vectors`, and the ranks of its three parts."""
    principal = discriminant.principal_axes(vectors, options.pca_dim)  # Eq. 9
    reduced = vectors @ principal
    whitening = discriminant.within_whitening(  # Eq. 10
        reduced, speakers, options.within_dim, options.shrinkage
    )
    if not whitening.shape[1]:  # a constant slice adds nothing
        return principal @ whitening, [principal.shape[1], 0, 0]
    scatter = discriminant.nonparametric_scatter(
        reduced @ whitening, speakers, options.neighbours, options.exponent
    )
    _, boundary = discriminant.leading_axes(scatter, options.between_dim)  # Eq. 11
    parts = principal, whitening, boundary
    projection = whitening @ boundary
    if options.second_projection:
        projection = projection @ _reliability_weights(reduced @ projection, speakers)
    return principal @ projection, [part.shape[1] for part in parts]


def _reliability_weights(white: Array, speakers: Sequence[Array]) -> Array:
    """Weight each axis as a likelihood ratio does, where a cosine would let noisy ones count fully.

    With unit variance within speakers and ψ between them, the ratio's cross term is ψ / (1 + 2ψ).
    """
    between = discriminant.between_covariance(white, speakers)
    psi, axes = discriminant.leading_axes(between, white.shape[1])
    return axes * np.sqrt(psi / (1 + 2 * psi))
