"""The paper's JFA score: take the channel out of each frame (Eq. 3), then score as GMM-UBM does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import runs
from spkv.gmm.defaults import BEAM
from spkv.gmm.kernel import Kernel, in_pieces
from spkv.gmm.model import Statistics
from spkv.scoring.frames import FrameSystem
from spkv.subspace.jfa import Jfa
from spkv.subspace.posterior import batch_size, whiten


@dataclass(frozen=True)
class _Statistics:
    """The statistics of features, worked out when they are read."""

    kernel: Kernel
    recordings: Sequence[Array]

    def __len__(self) -> int:
        return len(self.recordings)

    def read(self, positions: Array | slice) -> Statistics:
        each = [self.kernel.statistics([self.recordings[n]]) for n in np.r_[: len(self)][positions]]
        return Statistics(np.vstack([s.zeroth for s in each]), np.vstack([s.first for s in each]))


class FrameJfaSystem(FrameSystem):
    """A model is the speaker's factors [y z], as in `LinearJfaSystem`."""

    def __init__(self, jfa: Jfa, top_c: int, beam: float = BEAM) -> None:
        super().__init__(jfa.ubm, top_c, beam)
        self._jfa, self._deviations = jfa, np.sqrt(jfa.ubm.variances, dtype=np.float32)

    def enroll(self, recordings: Sequence[Array], groups: Sequence[Array]) -> Array:
        return self._jfa.enroll(_Statistics(self.kernel, recordings), groups)

    def mean_shifts(self, models: Array) -> Array:
        shifts = self._jfa.offsets(models)
        shifts *= self._deviations
        return shifts

    def compensate(self, recordings: Sequence[Array]) -> list[Array]:
        compensated = []
        for run in runs(len(recordings), batch_size(self._jfa.ubm)):
            stats = whiten(self._jfa.ubm, self.kernel.statistics(recordings[run]))
            channels = self._jfa.channel_offsets(stats) * self._deviations
            for frames, channel in zip(recordings[run], channels, strict=True):
                pieces = [x - self.kernel.posteriors(x).mix(channel) for x in in_pieces(frames)]
                compensated.append(np.concatenate(pieces))
        return compensated
