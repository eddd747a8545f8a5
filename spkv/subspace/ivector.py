"""Total variability: every recording has its own supervector m + Tw, and E[w] is its i-vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import runs
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace.posterior import COMPONENTS_PER_PIECE, Subspace, Whitener


@dataclass(frozen=True)
class IvectorExtractor:
    KIND: ClassVar[str] = "ivector-extractor"

    ubm: Gmm
    loadings: Array  # (C, D, R): T, in units of the UBM's standard deviations
    posterior_scale: float = 1.0  # what a frame counts for

    @cached_property
    def _subspaces(self) -> dict[bool, Subspace]:
        spaces = {exact: Subspace(self.loadings, exact) for exact in (False, True)}
        return vars(self).setdefault("_subspaces", spaces)  # threads that race here share one

    def extract(self, stats: Statistics, exact: bool = False) -> Array:
        """(N, R) i-vectors."""
        whitener = Whitener(self.ubm, self.posterior_scale)
        stats = Statistics(*(np.ascontiguousarray(x, np.float32) for x in vars(stats).values()))
        linear = np.zeros((len(stats), self.loadings.shape[2]), np.float32)
        # A few components at a time, so that their whitened sums never leave the cache.
        for part in runs(self.ubm.num_components, COMPONENTS_PER_PIECE):
            linear += Subspace(self.loadings[part]).project(whitener.apply(stats, part).sums)
        return self._subspaces[exact].solve(stats.zeroth * self.posterior_scale, linear)
