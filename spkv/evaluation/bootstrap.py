"""A bootstrap over speakers, on both sides of the trials.

A replicate draws people with replacement. If it holds person a n_a times, a trial between a and b
counts n_a n_b times, and a trial of a against a counts n_a times. So the scores are sorted once,
and a replicate only weights them anew.
"""

import math

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel
from spkv.base.parallel import parallel_map
from spkv.evaluation import roc
from spkv.evaluation.metrics import Costs, softplus
from spkv.evaluation.speakers import Speakers

MOST_AT_ONCE = 64  # replicates; one pass over the trials serves them all
BLOCK_BYTES = 1 << 27

_convex_hull, _crossing = kernel(roc.convex_hull), kernel(roc.crossing)


def resample(
    scores: Array,
    is_target: Array,
    accepted: Array,
    speakers: Speakers,
    costs: Costs,
    replicates: int,
    seed: int,
) -> Array:
    """(replicates, 4): EER, normalised minimum and actual DCF, and Cllr.

    Replicates that lack a class are dropped. The draws do not depend on the scores, so two
    systems' rows are paired.
    """
    order = np.argsort(scores)
    scores, is_target, speakers = scores[order], is_target[order], speakers.take(order)
    wrong = accepted[order] != is_target
    del order
    losses = softplus(np.where(is_target, -scores, scores)) / math.log(4)
    others = np.where(speakers.models == speakers.tests, np.int32(speakers.count), speakers.tests)
    trials = speakers.models, others, is_target, wrong, losses
    corners = _possible_corners(scores, is_target)
    width = int(np.clip(BLOCK_BYTES // (32 * len(corners)), 1, MOST_AT_ONCE))
    rng = np.random.default_rng(seed)

    def draw(first: int) -> Array:
        drawn = draw_people(rng, speakers.count, min(width, replicates - first))
        # A last row of ones stands for the other side of a trial within one person.
        return np.vstack([drawn, np.ones(drawn.shape[1])])

    def measure(draws: Array) -> Array:
        sums, below = np.zeros((3, 2, draws.shape[1])), np.empty((len(corners), 2, draws.shape[1]))
        _add_up(draws, *trials, corners, sums, below)
        totals = np.maximum(sums[0], 1)  # (classes, replicates); class 1 is the targets
        p_fa, p_miss = (np.divide(below[:, k].T, totals[k, :, None], order="C") for k in (0, 1))
        np.subtract(1, p_fa, out=p_fa)
        eers, min_dcfs = lowest = np.empty((2, draws.shape[1]))
        weights = costs.miss_weight, costs.false_alarm_weight
        _walk_hulls(p_miss, p_fa, *weights, np.empty(len(corners), np.int64), lowest)
        act_dcfs, cllrs = costs.dcf(*(sums[1] / totals)[::-1]), (sums[2] / totals).sum(axis=0)
        figures = np.stack(
            [eers, min_dcfs / costs.divisor, act_dcfs / costs.divisor, cllrs], axis=1
        )
        return figures[sums[0].all(axis=0)]

    return np.concatenate(list(parallel_map(measure, map(draw, range(0, replicates, width)))))


def draw_people(rng: np.random.Generator, count: int, replicates: int) -> Array:
    """(count, replicates) how often each person is in each replicate."""
    cells = rng.integers(count, size=(replicates, count)).T * replicates + np.arange(replicates)
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)


def _possible_corners(sorted_scores: Array, is_target: Array) -> Array:
    """Under any weights the hull turns only at the ends, or where targets follow non-targets."""
    starts = roc.tie_starts(sorted_scores)
    has_target = np.logical_or.reduceat(is_target, starts)
    has_nontarget = np.logical_or.reduceat(~is_target, starts)
    return np.concatenate([[0], starts[1:][has_target[1:] & has_nontarget[:-1]], [len(is_target)]])


@kernel
def _add_up(
    draws: Array,  # (people + 1, replicates)
    first_person: Array,
    second_person: Array,
    is_target: Array,
    wrong: Array,
    losses: Array,
    corners: Array,
    sums: Array,  # (3, classes, replicates) zeros: all trials, wrong decisions, losses
    below: Array,  # (corners, classes, replicates): the weight of the trials below each corner
) -> None:
    width = draws.shape[1]
    for corner in range(len(corners)):
        for trial in range(corners[max(corner - 1, 0)], corners[corner]):
            kind, a, b = int(is_target[trial]), first_person[trial], second_person[trial]
            loss = losses[trial]
            for r in range(width):
                weight = draws[a, r] * draws[b, r]
                sums[0, kind, r] += weight
                sums[2, kind, r] += weight * loss
            if wrong[trial]:
                for r in range(width):
                    sums[1, kind, r] += draws[a, r] * draws[b, r]
        for kind in range(2):
            for r in range(width):
                below[corner, kind, r] = sums[0, kind, r]


@kernel
def _walk_hulls(
    p_miss: Array,  # (replicates, corners)
    p_fa: Array,
    miss_weight: float,
    false_alarm_weight: float,
    stack: Array,
    lowest: Array,  # (2, replicates): the EER and the minimum DCF
) -> None:
    for r in range(len(p_miss)):
        vertices = stack[: _convex_hull(p_miss[r], p_fa[r], stack)]
        lowest[0, r], lowest[1, r] = _crossing(p_miss[r], p_fa[r], vertices), np.inf
        for v in vertices:
            cost = miss_weight * p_miss[r, v] + false_alarm_weight * p_fa[r, v]
            lowest[1, r] = min(lowest[1, r], cost)
