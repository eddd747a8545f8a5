"""Joint factor analysis: supervector = m + Vy + Dz + Ux (Eq. 1).

y and z belong to the speaker and x to the recording. A speaker's *factors* are one row: y, then
z if the model has D. D has one entry d_c for each component, in whitened units, so z can be
integrated out exactly: it only shrinks a speaker's statistics by k_c = 1 / (1 + N_c d_c²).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from spkv.base.arrays import Array
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace import packed
from spkv.subspace.posterior import Subspace, Whitened, runs, whiten
from spkv.subspace.sessions import flatten

SUPERVECTORS = ("standard", "weighted", "kernel")
SPEAKERS_PER_SYSTEM = 64
TOLERANCE = 1e-6  # of the linear system for several recordings; float32 allows no less


@dataclass(frozen=True)
class Jfa:
    """V, U and D are in units of the UBM's standard deviations."""

    KIND: ClassVar[str] = "jfa"

    ubm: Gmm
    voices: Array  # (C, D, R_v): V
    channels: Array  # (C, D, R_u): U
    residual: Array | None  # (C,): d

    @cached_property
    def voice_space(self) -> Subspace:
        return Subspace(self.voices)

    @cached_property
    def channel_space(self) -> Subspace:
        return Subspace(self.channels)

    @cached_property
    def _joint_space(self) -> Subspace:
        joint = Subspace(np.concatenate([self.voices, self.channels], axis=2))
        return vars(self).setdefault("_joint_space", joint)  # threads that race here share one

    @property
    def voice_rank(self) -> int:
        return self.voices.shape[2]

    @property
    def joint_rank(self) -> int:
        return self.voice_rank + self.channels.shape[2]

    @property
    def num_factors(self) -> int:
        return self.voice_rank + (0 if self.residual is None else self.ubm.means.size)

    def factors(self, recordings: Statistics | Array) -> Array:
        """The factors of each recording enrolled on its own. Factors pass through unchanged."""
        if not isinstance(recordings, Statistics):
            return recordings
        stats = whiten(self.ubm, recordings)
        if self.residual is None:
            return self._joint_space.means(stats)[:, : self.voice_rank]
        kept = self._kept(stats.counts)
        joint = self._joint_space.means(Whitened(stats.counts * kept[:, :, 0], stats.sums * kept))
        left = stats.minus(self._joint_space.expand(joint)).sums
        return self._with_residual(joint[:, : self.voice_rank], left, kept)

    def enroll(self, recordings: Statistics, groups: Sequence[Array]) -> Array:
        """The factors of each group, whose recordings share y and z and have an x each."""

        def take(rows: Array) -> Statistics:
            return Statistics(recordings.zeroth[rows], recordings.first[rows])

        factors = np.empty((len(groups), self.num_factors), np.float32)
        sizes = np.array([len(group) for group in groups])
        if len(single := np.flatnonzero(sizes == 1)):
            factors[single] = self.factors(take(np.array([g[0] for g in groups if len(g) == 1])))
        several = np.flatnonzero(sizes > 1)
        for run in runs(len(several), SPEAKERS_PER_SYSTEM):
            members, owners = flatten([groups[m] for m in several[run]])
            factors[several[run]] = self._solve_shared(whiten(self.ubm, take(members)), owners)
        return factors

    def offsets(self, factors: Array) -> Array:
        """(M, C, D): Vy + Dz, whitened."""
        offsets = self.voice_space.expand(factors[:, : self.voice_rank])
        if self.residual is not None:
            offsets += self.residual[:, None] * factors[:, self.voice_rank :].reshape(offsets.shape)
        return offsets

    def channel_offsets(self, stats: Whitened) -> Array:
        """(N, C, D): Ux, whitened, with x estimated against the UBM."""
        return self.channel_space.expand(self.channel_space.means(stats))

    def supervector_map(self, kind: str) -> tuple[Array, Array]:
        """The (CD,) origin and scale for which a supervector is origin + scale × offset."""
        deviations, roots = np.sqrt(self.ubm.variances), np.sqrt(self.ubm.weights)[:, None]
        # Eqs. 6, 7 and 8
        weighting = {"standard": 1.0, "weighted": roots, "kernel": roots / deviations}[kind]
        return (weighting * self.ubm.means).ravel(), (weighting * deviations).ravel()

    def supervectors(self, recordings: Statistics | Array, kind: str) -> Array:
        """(N, CD), from statistics or factors."""
        origin, scale = self.supervector_map(kind)
        vectors = self.offsets(self.factors(recordings)).reshape(len(recordings), len(scale))
        vectors *= scale.astype(np.float32)
        vectors += origin.astype(np.float32)
        return vectors

    def _kept(self, counts: Array) -> Array:
        """(M, C, 1): k, the part of a speaker's statistics that z leaves unexplained."""
        return (1 / (1 + counts * self._residual_variances))[:, :, None]

    @property
    def _residual_variances(self) -> Array:
        deviations = np.zeros(len(self.voices)) if self.residual is None else self.residual
        return np.square(deviations, dtype=np.float32)

    def _with_residual(self, y: Array, left: Array, kept: Array) -> Array:
        """Append z = d k (what y and x leave of the speaker's sums)."""
        if self.residual is None:
            return y
        return np.hstack([y, (self.residual[:, None] * kept * left).reshape(len(y), -1)])

    def _solve_shared(self, stats: Whitened, owners: Array) -> Array:
        """The joint mode of each speaker's y and every recording's x, by conjugate gradients, whose
        cost grows only in proportion to the recordings. `owners` (N,) is sorted."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import LinearOperator, cg

        voices, channels, size = self.voice_space, self.channel_space, len(owners)
        membership = csr_array((np.ones(size, np.float32), (owners, np.arange(size))))
        counts = membership @ stats.counts
        kept, num_y = self._kept(counts), len(counts) * voices.rank
        absorbed = stats.counts[:, :, None] * self._residual_variances[:, None] * kept[owners]

        def pool(sums: Array) -> Array:
            return (membership @ sums.reshape(size, -1)).reshape(-1, *sums.shape[1:])

        def split(unknowns: Array) -> tuple[Array, Array]:
            return unknowns[:num_y].reshape(len(counts), -1), unknowns[num_y:].reshape(size, -1)

        def explained(unknowns: Array) -> Array:
            y, x = split(unknowns)
            return (voices.expand(y)[owners] + channels.expand(x)) * stats.counts[:, :, None]

        def project(sums: Array) -> Array:
            pooled = pool(sums)
            own = sums if self.residual is None else sums - absorbed * pooled[owners]
            return np.append(voices.project(kept * pooled), channels.project(own)).astype(float)

        # The preconditioner solves for y with every x fixed, and the reverse.
        inverses = [
            np.linalg.inv(packed.unpack(space.precisions(weights), space.rank))
            for space, weights in ((voices, counts * kept[:, :, 0]), (channels, stats.counts))
        ]

        def precondition(unknowns: Array) -> Array:
            parts = zip(inverses, split(unknowns.astype(np.float32)), strict=True)
            y, x = (inverse @ part[:, :, None] for inverse, part in parts)
            return np.append(y, x).astype(float)

        target = project(stats.sums)
        shape = (len(target), len(target))
        precision = LinearOperator(shape, lambda u: u + project(explained(u)), dtype=float)
        rough_inverse = LinearOperator(shape, precondition, dtype=float)
        solution, _ = cg(precision, target, rtol=TOLERANCE, M=rough_inverse)
        return self._with_residual(split(solution)[0], pool(stats.sums - explained(solution)), kept)
