"""Detect a recording's channel and take it out. Equation numbers are those of the GFT paper."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.channel.model import ChannelGmms, Gft
from spkv.gmm.defaults import BEAM
from spkv.gmm.kernel import Kernel, in_pieces

DETECTION_TOP_C = 10


class Compensator(ABC):
    def __init__(
        self, channels: ChannelGmms, top_c: int = DETECTION_TOP_C, beam: float = BEAM
    ) -> None:
        self.channels = channels
        self.kernels = [Kernel(gmm, beam) for gmm in channels.gmms]
        self._root, self._top_c = Kernel(channels.root, beam), top_c
        self._tables = self._root.tied_tables(channels.gmms)

    def detect(self, frames: Array) -> int:
        """Eq. 1. The channel GMMs are tied to their root, so its top components serve them all."""
        everyone = np.arange(len(self.kernels))
        ratios = sum(
            len(piece)
            * self._root.shortlist(piece, self._top_c).mean_ratios(self._tables, everyone)
            for piece in in_pieces(frames)
        )
        return int(np.argmax(ratios))

    @abstractmethod
    def remove(self, channel: int, frames: Array) -> Array:
        """(T, D) frames of a known channel, in the root's space."""

    def compensate(self, recordings: Sequence[Array]) -> tuple[list[int], list[Array]]:
        """Each recording's detected channel, and its frames without it."""
        detected = [self.detect(frames) for frames in recordings]
        return detected, [
            np.concatenate([self.remove(channel, piece) for piece in in_pieces(frames)])
            for channel, frames in zip(detected, recordings, strict=True)
        ]


class FeatureMapper(Compensator):
    def remove(self, channel: int, frames: Array) -> Array:
        """Eqs. 2 and 3, with standard deviations where the paper prints variances."""
        root, gmm = self.channels.root, self.channels.gmms[channel]
        best = self.kernels[channel].best_components(frames)
        scales = np.sqrt(root.variances / gmm.variances)
        return ((frames - gmm.means[best]) * scales[best] + root.means[best]).astype(np.float32)


class Transformer(Compensator):
    def __init__(self, gft: Gft, top_c: int = DETECTION_TOP_C, beam: float = BEAM) -> None:
        super().__init__(gft.channels, top_c, beam)
        self._matrices, self._biases = gft.matrices.astype(np.float32), gft.biases

    def remove(self, channel: int, frames: Array) -> Array:
        """Eq. 4."""
        biases = self.kernels[channel].posteriors(frames).mix(self._biases[channel])
        return frames @ self._matrices[channel].T + biases
