"""Score normalisation for any system.

Z-norm standardises a model's scores by how it scores a cohort of recordings. T-norm standardises
a test's scores by how a cohort of models scores it. Where one follows the other, the second
cohort's scores pass through the first step too. S-norm is the mean of the two; adaptive S-norm
uses only each side's highest cohort scores. Deviations are population deviations.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.parallel import parallel_map
from spkv.scoring.system import System

NORMS = ("none", "z", "t", "z-then-t", "t-then-z", "s", "adaptive-s")
MODELS_PER_BLOCK = 4096


def needs_z_cohort(norm: str) -> bool:
    return norm not in ("none", "t")


def needs_t_cohort(norm: str) -> bool:
    return norm not in ("none", "z")


@dataclass(frozen=True)
class Moments:
    """The cohort scores of each model or each test."""

    means: Array
    deviations: Array

    def standardise(self, scores: Array, owners: Array) -> Array:
        return (scores - self.means[owners]) / self.deviations[owners]


@dataclass(frozen=True)
class CohortSums:
    """What `Moments` need of a (rows, cohort) matrix, so that it can arrive in blocks of columns.

    NaN marks a pair that is left out.
    """

    powers: Array  # (3, rows): count, sum and sum of squares; or, with top_n, (rows, top_n) scores
    top_n: int | None

    @staticmethod
    def of(scores: Array, top_n: int | None) -> "CohortSums":
        if top_n is None:
            present = ~np.isnan(scores)
            values = np.where(present, scores, 0).astype(float)
            powers = [present.sum(axis=1), values.sum(axis=1), np.vecdot(values, values)]
            return CohortSums(np.array(powers), None)
        if scores.shape[1] > top_n:
            scores = np.partition(scores, -top_n, axis=1)[:, -top_n:].copy()
        return CohortSums(scores, top_n)

    def join(self, more: "CohortSums") -> "CohortSums":
        if self.top_n is None:
            return CohortSums(self.powers + more.powers, None)
        return CohortSums.of(np.hstack([self.powers, more.powers]), self.top_n)

    def moments(self, cohort: str) -> Moments:
        if self.top_n is not None:
            return CohortSums.of(self.powers, None).moments(cohort)
        count, total, squares = self.powers
        means = total / np.maximum(count, 1)
        variances = squares / np.maximum(count, 1) - means**2
        if (variances <= (1e-6 * means) ** 2).any():  # no spread beyond float32's rounding
            raise UserError(
                f"cannot normalise: the {cohort} cohort gives {int(count.min())} scores that are "
                "all equal; a cohort needs at least two different speakers"
            )
        return Moments(means, np.sqrt(variances))


class Scorer:
    """Scores batches of test recordings against fixed models, with one normalisation."""

    def __init__(self, system: System, models: Array, norm: str = "none", top_n: int = 200) -> None:
        self._system, self._norm = system, norm
        self._models = system.prepare_models(models)
        self._top_n = top_n if norm == "adaptive-s" else None

    def set_t_cohort(self, ids: Sequence[str], models: Array) -> None:
        """Comes before `set_z_cohort` where the normalisation has both."""
        self._t_ids, self._t_models = np.array(ids, object), self._system.prepare_models(models)

    def set_z_cohort(self, batches: Iterable[tuple[Sequence[str], Any]]) -> None:
        """Take (ids, recordings) batches; the cohort is never in memory as a whole."""
        parts = parallel_map(lambda batch: self._z_sums(*batch), batches)
        totals = next(parts)
        for part in parts:
            totals = [total.join(more) for total, more in zip(totals, part, strict=True)]
        moments = [total.moments("Z") for total in totals]
        if self._norm == "z-then-t":
            self._z_of_t_models = moments.pop()
        means, deviations = [m.means for m in moments], [m.deviations for m in moments]
        self._z = Moments(np.concatenate(means), np.concatenate(deviations))

    def score(self, recordings: Any, model_rows: Array, test_rows: Array) -> Array:
        """One score for each pair of a model and a recording. `test_rows` is sorted."""
        tests = self._system.prepare_tests(recordings)
        raw = self._system.score_pairs(self._models, tests, model_rows, test_rows).astype(float)
        if self._norm == "none":
            return raw
        if self._norm == "z":
            return self._z.standardise(raw, model_rows)
        cohort = self._system.score_all(self._t_models, tests).T  # (N, T models)
        if self._norm == "z-then-t":
            raw = self._z.standardise(raw, model_rows)
            cohort = self._z_of_t_models.standardise(cohort, np.arange(len(self._t_models)))
        t_normed = CohortSums.of(cohort, self._top_n).moments("T").standardise(raw, test_rows)
        if self._norm == "t-then-z":
            return self._z.standardise(t_normed, model_rows)
        if self._norm in ("s", "adaptive-s"):
            return (self._z.standardise(raw, model_rows) + t_normed) / 2
        return t_normed

    def _z_sums(self, ids: Sequence[str], recordings: Any) -> list[CohortSums]:
        """Sums for each block of models and then, for z-then-t, for the T models."""
        tests = self._system.prepare_tests(recordings)
        starts = range(0, len(self._models), MODELS_PER_BLOCK)
        blocks = (self._models[start : start + MODELS_PER_BLOCK] for start in starts)
        scores: Iterable[Array] = (self._system.score_all(block, tests) for block in blocks)
        if self._norm in ("z-then-t", "t-then-z"):
            # A recording that is in both cohorts is no impostor to its own model.
            is_own = self._t_ids[:, None] == np.array(ids, object)
            cross = np.where(is_own, np.nan, self._system.score_all(self._t_models, tests))
            if self._norm == "z-then-t":
                return [CohortSums.of(block, None) for block in chain(scores, [cross])]
            t_moments = CohortSums.of(cross.T, None).moments("T")
            scores = (t_moments.standardise(block, np.arange(len(ids))) for block in scores)
        return [CohortSums.of(block, self._top_n) for block in scores]
