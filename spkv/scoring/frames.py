"""Systems that score frames against a speaker's GMM: the UBM with shifted means."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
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
        test_rows, model_rows = np.indices(shape := (len(tests), len(models))).reshape(2, -1)
        return self.score_pairs(models, tests, model_rows, test_rows).reshape(shape).T

    def score_pairs(
        self, models: Array, tests: list[Shortlist], model_rows: Array, test_rows: Array
    ) -> Array:
        meetings = model_rows.astype(np.int64) // MODELS_AT_ONCE * len(tests) + test_rows
        order, scores = np.argsort(meetings), np.empty(len(meetings))
        for pairs in np.split(order, np.unique(meetings[order], return_index=True)[1])[1:]:
            scores[pairs] = tests[test_rows[pairs[0]]].mean_ratios(models, model_rows[pairs])
        return scores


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
