"""Systems that score frames against a speaker's GMM: the UBM with shifted means."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import runs
from spkv.gmm.kernel import Kernel, Shortlist
from spkv.gmm.model import Gmm
from spkv.scoring.system import System
from spkv.subspace.sessions import flatten

MODELS_AT_ONCE = 16  # whose tables stay in the cache while every test meets them


class FrameSystem(System):
    """The score is the mean log-likelihood ratio per frame over the UBM's `top_c` components."""

    def __init__(self, ubm: Gmm, top_c: int, beam: float) -> None:
        self.kernel = Kernel(ubm, beam)
        self.top_c = top_c

    @abstractmethod
    def mean_shifts(self, models: Array) -> Array:
        """(M, C, D) speakers' means less the UBM's, from stored rows."""

    def compensate(self, recordings: Sequence[Array]) -> Sequence[Array]:
        """Test frames as they are to be scored."""
        return recordings

    def prepare_models(self, models: Array) -> Array:
        return self.kernel.shifted_tables(self.mean_shifts(models))

    def prepare_tests(self, recordings: Sequence[Array]) -> list[Shortlist]:
        return [self.kernel.shortlist(frames, self.top_c) for frames in self.compensate(recordings)]

    def score_all(self, models: Array, tests: list[Shortlist]) -> Array:
        scores, rows = np.empty((len(models), len(tests))), np.arange(len(models))
        for run in runs(len(models), MODELS_AT_ONCE):
            for column, test in enumerate(tests):
                scores[run, column] = test.mean_ratios(models, rows[run])
        return scores

    def score_pairs(
        self, models: Array, tests: list[Shortlist], model_rows: Array, test_rows: Array
    ) -> Array:
        rows_of_test = np.split(model_rows, np.searchsorted(test_rows, np.arange(1, len(tests))))
        pairs = zip(tests, rows_of_test, strict=True)
        return np.concatenate([test.mean_ratios(models, rows) for test, rows in pairs])


class GmmUbmSystem(FrameSystem):
    """MAP adaptation of the means. A model is its flattened mean shifts."""

    def __init__(self, ubm: Gmm, top_c: int, beam: float, relevance: float) -> None:
        super().__init__(ubm, top_c, beam)
        self.relevance = relevance

    def enroll(self, recordings: Sequence[Array], groups: Sequence[Array]) -> Array:
        first = np.zeros((len(groups), *self.kernel.gmm.means.shape))
        zeroth = np.zeros(first.shape[:2])
        members, owners = flatten(groups)
        for position in np.unique(members):
            sums = self.kernel.sums(recordings[position])
            for owner in owners[members == position]:
                zeroth[owner] += sums.zeroth
                first[owner] += sums.first
        return (first / (zeroth[..., None] + self.relevance)).reshape(len(groups), -1)

    def mean_shifts(self, models: Array) -> Array:
        return models.reshape(len(models), *self.kernel.gmm.means.shape)
