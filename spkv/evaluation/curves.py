"""A system's scores, reduced to the few hundred points that its plots need."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from spkv.base.arrays import Array
from spkv.evaluation.metrics import Costs
from spkv.evaluation.roc import trace_roc

_DET_LEVELS = np.array([NormalDist().cdf(z) for z in np.linspace(-5, 5, 500)])
HISTOGRAM_BINS = 50
TIPPETT_POINTS = 200


@dataclass(frozen=True)
class Curves:
    p_fa: Array
    p_miss: Array
    cheapest: tuple[float, float]  # (Pfa, Pmiss) at the minimum DCF
    eer: float
    edges: Array  # (bins + 1,) of the histograms
    densities: Array  # (2, bins): non-targets, then targets
    thresholds: Array
    shares_above: Array  # (2, thresholds): of each class, at or above the threshold


def trace_curves(scores: Array, is_target: Array, costs: Costs) -> Curves:
    classes = np.sort(scores[~is_target]), np.sort(scores[is_target])
    roc = trace_roc(classes[1], classes[0])
    p_fa, p_miss = roc.p_fa, roc.p_miss
    # Both ends of each step that crosses a level, on either axis.
    past = np.append(np.searchsorted(p_miss, _DET_LEVELS), np.searchsorted(-p_fa, -_DET_LEVELS))
    kept = np.union1d(past - 1, past)
    best = costs.dcf(roc.hull.p_miss, roc.hull.p_fa).argmin()
    ends = np.array([np.quantile(one, [0.001, 0.999]) for one in classes])  # without outliers
    margin = max(0.03 * np.ptp(ends), 1e-6 * max(1, abs(ends.max())))
    span = ends.min() - margin, ends.max() + margin
    edges, thresholds = np.linspace(*span, HISTOGRAM_BINS + 1), np.linspace(*span, TIPPETT_POINTS)
    shares = np.array([np.diff(np.searchsorted(one, edges)) / len(one) for one in classes])
    return Curves(
        p_fa[kept],
        p_miss[kept],
        (roc.hull.p_fa[best], roc.hull.p_miss[best]),
        roc.eer,
        edges,
        shares * HISTOGRAM_BINS / (span[1] - span[0]),
        thresholds,
        np.array([1 - np.searchsorted(one, thresholds) / len(one) for one in classes]),
    )
