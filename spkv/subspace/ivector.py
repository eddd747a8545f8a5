"""Total variability: every recording has its own supervector m + Tw, and E[w] is its i-vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from spkv.base.arrays import Array
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace.posterior import Subspace, whiten


@dataclass(frozen=True)
class IvectorExtractor:
    KIND: ClassVar[str] = "ivector-extractor"

    ubm: Gmm
    loadings: Array  # (C, D, R): T, in units of the UBM's standard deviations
    posterior_scale: float = 1.0  # what a frame counts for

    @cached_property
    def _subspace(self) -> Subspace:
        return Subspace(self.loadings)

    def extract(self, stats: Statistics) -> Array:
        """(N, R) i-vectors."""
        return self._subspace.means(whiten(self.ubm, stats, self.posterior_scale))
