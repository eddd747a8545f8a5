"""What a system can do: enrol, and score models against recordings.

Trials and score normalisation are written once, on top of this.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from spkv.base.arrays import Array

PAIRS_PER_BLOCK = 1024
# A matrix product does this many scores in the time that one gathered pair takes.
DENSE_ADVANTAGE = 30


class System(ABC):
    """`recordings` is a batch as its archive gives it: features, statistics or vectors."""

    GIVES_RATIOS: ClassVar[bool] = False  # its scores are the log-likelihood ratios of whole trials

    @abstractmethod
    def enroll(self, recordings: Any, groups: Sequence[Array]) -> Array:
        """(M, P): one row, as it is stored, for each group of positions in `recordings`."""

    def prepare_models(self, models: Array) -> Array:
        """Stored rows in the form that scoring needs, still one row each."""
        return models

    @abstractmethod
    def prepare_tests(self, recordings: Any) -> Any:
        """All the work on test recordings that does not depend on the model."""

    @abstractmethod
    def score_all(self, models: Array, tests: Any) -> Array:
        """(M, N) scores of prepared models against prepared tests."""

    @abstractmethod
    def score_pairs(self, models: Array, tests: Any, model_rows: Array, test_rows: Array) -> Array:
        """The entries [model_rows, test_rows] of `score_all`. `test_rows` is sorted."""


class LinearSystem(System):
    """A system whose score is the inner product of a prepared model and a prepared test."""

    def score_all(self, models: Array, tests: Array) -> Array:
        return models @ tests.T

    def score_pairs(
        self, models: Array, tests: Array, model_rows: Array, test_rows: Array
    ) -> Array:
        if len(models) * len(tests) <= DENSE_ADVANTAGE * len(model_rows):
            return self.score_all(models, tests)[model_rows, test_rows]
        scores = np.empty(len(model_rows))
        for start in range(0, len(scores), PAIRS_PER_BLOCK):
            block = slice(start, start + PAIRS_PER_BLOCK)
            scores[block] = np.vecdot(models[model_rows[block]], tests[test_rows[block]])
        return scores
