"""Detection costs and Cllr. Actual DCF and Cllr read scores as natural-log likelihood ratios."""

import math
from dataclasses import dataclass

import numpy as np

from spkv.base.arrays import Array
from spkv.evaluation.roc import Roc, trace_roc


@dataclass(frozen=True)
class Costs:
    c_miss: float
    c_fa: float
    p_target: float

    @property
    def miss_weight(self) -> float:
        return self.c_miss * self.p_target

    @property
    def false_alarm_weight(self) -> float:
        return self.c_fa * (1 - self.p_target)

    @property
    def divisor(self) -> float:
        """The cost of always giving the cheaper answer; a normalised DCF is relative to it."""
        return min(self.miss_weight, self.false_alarm_weight)

    @property
    def threshold(self) -> float:
        """Bayes's threshold for a log-likelihood ratio."""
        return math.log(self.false_alarm_weight / self.miss_weight)

    def dcf(self, p_miss: Array, p_fa: Array) -> Array:
        return self.miss_weight * p_miss + self.false_alarm_weight * p_fa


PRESETS = {"nist2008": Costs(10, 1, 0.01), "nist2010": Costs(1, 1, 0.001)}


@dataclass(frozen=True)
class Metrics:
    """Rates are fractions and Cllr is in bits."""

    targets: int
    nontargets: int
    eer: float
    eer_closest: float
    min_dcf: float  # normalised
    min_dcf_raw: float
    act_dcf: float  # normalised
    act_dcf_raw: float
    cllr: float
    min_cllr: float


def measure(
    scores: Array, is_target: Array, costs: Costs, accepted: Array | None = None
) -> Metrics:
    """Both classes must be present. Without `accepted`, decisions use Bayes's threshold."""
    if accepted is None:
        accepted = scores >= costs.threshold
    targets, nontargets = scores[is_target], scores[~is_target]
    roc = trace_roc(targets, nontargets)
    lowest = float(costs.dcf(roc.hull.p_miss, roc.hull.p_fa).min())
    actual = float(costs.dcf(1 - accepted[is_target].mean(), accepted[~is_target].mean()))
    return Metrics(
        targets=len(targets),
        nontargets=len(nontargets),
        eer=roc.eer,
        eer_closest=roc.closest_eer,
        min_dcf=lowest / costs.divisor,
        min_dcf_raw=lowest,
        act_dcf=actual / costs.divisor,
        act_dcf_raw=actual,
        cllr=float(softplus(-targets).mean() + softplus(nontargets).mean()) / math.log(4),
        min_cllr=min_cllr(roc.hull),
    )


def softplus(x: Array) -> Array:
    """ln(1 + eˣ), several times faster than np.logaddexp."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def min_cllr(hull: Roc) -> float:
    """Cllr after the best monotone calibration, whose likelihood ratios are the hull's slopes."""
    shares = np.array([np.diff(hull.p_miss), -np.diff(hull.p_fa)])  # (classes, edges)
    mixed = shares[:, shares.all(axis=0)]
    return float((mixed * np.log2(mixed.sum(axis=0) / mixed)).sum() / 2)
