"""One system's figures on some trials, with intervals and paired tests where people are known."""

from dataclasses import dataclass, field

import numpy as np

from spkv.base.arrays import Array
from spkv.evaluation.metrics import Costs, Metrics, measure
from spkv.evaluation.speakers import Speakers

RESAMPLED = ("eer", "min_dcf", "act_dcf", "cllr")  # the columns of a replicate
CONFIDENCE = 0.95
REPLICATES = 1000

Interval = tuple[float, float]


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    replicates: Array | None = field(default=None, repr=False)  # (replicates, RESAMPLED)

    @property
    def intervals(self) -> dict[str, Interval]:
        return {} if self.replicates is None else _percentiles(self.replicates)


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
        if not (speakers and speakers.can_resample(is_target)):
            return Assessment(metrics)
        from spkv.evaluation.bootstrap import resample  # loading the compiler takes a while

        draws = self.replicates, self.seed
        replicates = resample(scores, is_target, accepted, speakers, self.costs, *draws)
        return Assessment(metrics, replicates if len(replicates) else None)


def compare(first: Assessment, second: Assessment) -> dict[str, Difference]:
    """First minus second, from one judge and the same trials. Empty without replicates."""
    if first.replicates is None or second.replicates is None:
        return {}
    gaps = first.replicates - second.replicates
    rarer = np.minimum((gaps <= 0).sum(axis=0), (gaps >= 0).sum(axis=0))
    p_values = np.minimum(1, 2 * (rarer + 1) / (len(gaps) + 1)).tolist()
    return {
        name: Difference(getattr(first.metrics, name) - getattr(second.metrics, name), interval, p)
        for (name, interval), p in zip(_percentiles(gaps).items(), p_values, strict=True)
    }


def _percentiles(replicates: Array) -> dict[str, Interval]:
    tail = (1 - CONFIDENCE) / 2
    lows, highs = np.quantile(replicates, [tail, 1 - tail], axis=0).tolist()
    return dict(zip(RESAMPLED, zip(lows, highs, strict=True), strict=True))
