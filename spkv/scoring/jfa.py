"""JFA scored linearly on statistics. Its models also suit `jfa_frames`, and the reverse."""

from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.gmm.model import Statistics
from spkv.scoring.system import LinearSystem
from spkv.subspace.jfa import Jfa
from spkv.subspace.posterior import whiten


class LinearJfaSystem(LinearSystem):
    """(Vy + Dz)' Σ⁻¹ (F − Nm − NUx) / frames. A model is the speaker's factors [y z]."""

    def __init__(self, jfa: Jfa) -> None:
        self._jfa = jfa

    def enroll(self, recordings: Statistics, groups: Sequence[Array]) -> Array:
        return self._jfa.enroll(recordings, groups)

    def prepare_models(self, models: Array) -> Array:
        """Without D a model stays y, and V' goes to the test's side."""
        if self._jfa.residual is None:
            return models
        return self._jfa.offsets(models).reshape(len(models), -1)

    def prepare_tests(self, recordings: Statistics) -> Array:
        stats = whiten(self._jfa.ubm, recordings)
        sums = stats.recentre(self._jfa.channel_offsets(stats)).sums
        if self._jfa.residual is None:
            sums = self._jfa.voice_space.project(sums)
        frames = np.maximum(stats.counts.sum(axis=1, keepdims=True), 1)
        return sums.reshape(len(sums), -1) / frames
