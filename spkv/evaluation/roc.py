"""Error rates at every threshold, and their convex hull.

Thresholds fall between distinct scores, never inside a tie, so the order of trials cannot matter.
`convex_hull` and `crossing` are plain loops so that the bootstrap can compile them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkv.base.arrays import Array


@dataclass(frozen=True)
class Roc:
    """Point k rejects the k lowest distinct scores: misses rise from 0, false alarms fall to 0."""

    misses: Array  # (K + 1,) counts
    false_alarms: Array  # (K + 1,) counts

    @property
    def p_miss(self) -> Array:
        return self.misses / self.misses[-1]

    @property
    def p_fa(self) -> Array:
        return self.false_alarms / self.false_alarms[0]

    @cached_property
    def hull(self) -> "Roc":
        """The points that are best for some costs."""
        misses, alarms = self.misses, self.false_alarms
        # Dropping every point that is no corner leaves little for the loop to do.
        while True:
            up, down = np.diff(misses), np.diff(alarms)
            keep = np.concatenate([[True], up[:-1] * down[1:] > down[:-1] * up[1:], [True]])
            misses, alarms = misses[keep], alarms[keep]
            if keep.mean() > 0.9:
                break
        stack = np.empty(len(misses), np.int64)
        vertices = stack[: convex_hull(misses, alarms, stack)]
        return Roc(misses[vertices], alarms[vertices])

    @property
    def eer(self) -> float:
        """Where the convex hull has equal error rates."""
        return float(crossing(self.hull.p_miss, self.hull.p_fa, np.arange(len(self.hull.misses))))

    @property
    def closest_eer(self) -> float:
        """The mean of the two rates where they are closest; of two such thresholds, of both."""
        gaps = np.abs(self.misses * self.false_alarms[0] - self.false_alarms * self.misses[-1])
        closest = np.flatnonzero(gaps == gaps.min())
        p_miss = self.misses[closest].mean() / self.misses[-1]
        return float(p_miss + self.false_alarms[closest].mean() / self.false_alarms[0]) / 2


def trace_roc(targets: Array, nontargets: Array) -> Roc:
    """From the scores of each class; neither may be empty."""
    scores = np.concatenate([np.sort(targets), np.sort(nontargets)])
    order = np.argsort(scores, kind="stable")  # merges the two sorted halves in linear time
    rejected = np.append(tie_starts(scores[order]), len(scores))
    misses = np.concatenate([[0], np.cumsum(order < len(targets))])[rejected]
    return Roc(misses, len(nontargets) - (rejected - misses))


def tie_starts(sorted_scores: Array) -> Array:
    """The position at which each distinct score first appears."""
    return np.flatnonzero(np.concatenate(([True], sorted_scores[1:] != sorted_scores[:-1])))


def convex_hull(misses: Array, false_alarms: Array, stack: Array) -> int:
    """Put the positions of the hull's vertices in `stack` and count them (a monotone chain)."""
    size = 0
    for new in range(len(misses)):
        while size > 1:
            first, last = stack[size - 2], stack[size - 1]
            up, down = misses[last] - misses[first], false_alarms[last] - false_alarms[first]
            if up * (false_alarms[new] - false_alarms[last]) > down * (misses[new] - misses[last]):
                break
            size -= 1
        stack[size] = new
        size += 1
    return size


def crossing(p_miss: Array, p_fa: Array, vertices: Array) -> float:
    """The rate at which the line through the vertices crosses Pmiss = Pfa."""
    edge = 1
    while edge < len(vertices) - 1 and p_miss[vertices[edge]] < p_fa[vertices[edge]]:
        edge += 1
    before, after = vertices[edge - 1], vertices[edge]
    short, over = p_fa[before] - p_miss[before], p_miss[after] - p_fa[after]
    return (p_miss[before] * over + p_miss[after] * short) / (short + over)
