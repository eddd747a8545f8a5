"""One system's figures on some trials, with intervals and paired tests where people are known."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import numpy as np

from spkv.base.arrays import Array
from spkv.evaluation.metrics import Costs, Metrics, measure
from spkv.evaluation.speakers import FEWEST_SPEAKERS, Speakers

RESAMPLED = ("eer", "min_dcf", "act_dcf", "cllr")  # the columns of a replicate
_WORST = (0.5, 1, np.inf, np.inf)
TAIL = 0.025  # on each side of an interval
REPLICATES = 1000

Interval = tuple[float, float]


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    replicates: Array | None = field(default=None, repr=False)  # (replicates, RESAMPLED)
    people: int = 0  # who have target trials

    @property
    def estimates(self) -> Array:
        return np.array([getattr(self.metrics, name) for name in RESAMPLED])

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        if self.replicates is None:
            return {}
        ends = _interval(*_plausible_values(self.estimates, self.replicates, self.people))
        lows, highs = np.clip(ends, 0, _WORST).tolist()
        return dict(zip(RESAMPLED, zip(lows, highs, strict=True), strict=True))


@dataclass(frozen=True)
class Difference:
    value: float
    interval: Interval
    p_value: float  # two-sided, for "the systems are alike"


@dataclass(frozen=True)
class Judge:
    """Assesses any number of systems on the same trials, and on the same resampled speakers."""

    is_target: Array
    costs: Costs
    speakers: Speakers | None = None
    replicates: int = REPLICATES
    seed: int = 0

    def assess(
        self, scores: Array, accepted: Array | None = None, trials: Array | slice = slice(None)
    ) -> Assessment | None:
        """None where `trials` lack a class. Without `accepted`, Bayes's threshold decides."""
        scores, is_target = scores[trials], self.is_target[trials]
        if is_target.all() or not is_target.any():
            return None
        accepted = scores >= self.costs.threshold if accepted is None else accepted[trials]
        metrics = measure(scores, is_target, self.costs, accepted)
        speakers = self.speakers.take(trials) if self.speakers and self.replicates else None
        if not speakers or (people := speakers.count_in_targets(is_target)) < FEWEST_SPEAKERS:
            return Assessment(metrics)
        from spkv.evaluation.bootstrap import resample  # loading the compiler takes a while

        draws = self.replicates, self.seed
        replicates = resample(scores, is_target, accepted, speakers, self.costs, *draws)
        return Assessment(metrics, replicates if len(replicates) else None, people)


def compare(first: Assessment, second: Assessment) -> dict[str, Difference]:
    """First minus second, from one judge and the same trials. Empty without replicates."""
    if first.replicates is None or second.replicates is None:
        return {}
    gaps = first.estimates - second.estimates
    lower, upper = _plausible_values(gaps, first.replicates - second.replicates, first.people)
    lows, highs = _interval(lower, upper).tolist()
    rarer = np.minimum((lower <= 0).sum(axis=0), (upper >= 0).sum(axis=0))
    p_values = np.minimum(1, 2 * (rarer + 1) / (len(lower) + 1))
    return {
        name: Difference(float(gaps[i]), (lows[i], highs[i]), float(p_values[i]))
        for i, name in enumerate(RESAMPLED)
    }


def _plausible_values(estimates: Array, replicates: Array, people: int) -> tuple[Array, Array]:
    """The replicates, widened for few people, around the estimate with and without its bias.

    The convex hull and the minimum DCF flatter a small sample, and its replicates still more, so
    plain percentiles lie too low. The first result serves lower bounds and the second upper ones.
    """
    mean = replicates.mean(axis=0)
    deviations = (replicates - mean) * student_widening(people - 1) * np.sqrt(people / (people - 1))
    unbiased = 2 * estimates - mean
    lower, upper = np.minimum(estimates, unbiased), np.maximum(estimates, unbiased)
    return lower + deviations, upper + deviations


def student_widening(freedom: int) -> float:
    """Student's quantile at TAIL over the Gaussian's, by Abramowitz and Stegun's 26.7.5.

    It is within 0.04% from 4 degrees of freedom on, and spares the slow import of SciPy.
    """
    series = [1], [1, 1], [5, 16, 3], [3, 19, 17, -15], [79, 776, 1482, -1920, -945]
    square, divisors = NormalDist().inv_cdf(TAIL) ** 2, (1, 4, 96, 384, 92160)
    return sum(float(np.polyval(series[k], square)) / divisors[k] / freedom**k for k in range(5))


def _interval(lower: Array, upper: Array) -> Array:
    return np.array([np.quantile(lower, TAIL, axis=0), np.quantile(upper, 1 - TAIL, axis=0)])
