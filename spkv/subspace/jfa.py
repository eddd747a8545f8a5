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
from spkv.base.parallel import runs
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace.joint_mode import joint_mode
from spkv.subspace.posterior import Subspace, Whitened, batch_size, whiten
from spkv.subspace.sessions import Recordings

SUPERVECTORS = ("standard", "weighted", "kernel")
SPEAKERS_PER_SYSTEM = 64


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

    def factors(self, recordings: Statistics | Recordings | Array) -> Array:
        """The factors of each recording enrolled on its own. Factors pass through unchanged."""
        if isinstance(recordings, np.ndarray):
            return recordings
        if not isinstance(recordings, Statistics):
            return self.enroll(recordings, list(np.arange(len(recordings))[:, None]))
        stats = whiten(self.ubm, recordings)
        if self.residual is None:
            return self._joint_space.means(stats)[:, : self.voice_rank]
        kept = self._kept(stats.counts)
        joint = self._joint_space.means(Whitened(stats.counts * kept[:, :, 0], stats.sums * kept))
        left = stats.recentre(self._joint_space.expand(joint)).sums
        return self._with_residual(joint[:, : self.voice_rank], left, kept)

    def enroll(self, recordings: Statistics | Recordings, groups: Sequence[Array]) -> Array:
        """The factors of each group, whose recordings share y and z and have an x each."""

        def take(rows: Array) -> Statistics:
            if isinstance(recordings, Statistics):
                return Statistics(recordings.zeroth[rows], recordings.first[rows])
            return recordings.read(rows)

        factors = np.empty((len(groups), self.num_factors), np.float32)
        sizes = np.array([len(group) for group in groups])
        single, several = np.flatnonzero(sizes == 1), np.flatnonzero(sizes > 1)
        for run in runs(len(single), batch_size(self.ubm)):
            factors[single[run]] = self.factors(take(np.array([groups[m][0] for m in single[run]])))
        for run in runs(len(several), SPEAKERS_PER_SYSTEM):
            y, left = joint_mode(
                self.voice_space,
                self.channel_space,
                self._residual_variances,
                lambda rows: whiten(self.ubm, take(rows)),
                [groups[m] for m in several[run]],
            )
            factors[several[run]] = self._with_residual(y, left.sums, self._kept(left.counts))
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
