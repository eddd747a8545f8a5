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
    weights = costs.miss_weight / costs.divisor, costs.false_alarm_weight / costs.divisor
    width = int(np.clip(BLOCK_BYTES // (16 * len(corners)), 1, MOST_AT_ONCE))
    rng = np.random.default_rng(seed)

    def draw(first: int) -> Array:
        drawn = (draw_people(rng, speakers.count) for _ in range(min(width, replicates - first)))
        # A last row of ones stands for the other side of a trial within one person.
        return np.stack([np.append(counts, 1.0) for counts in drawn], axis=1)

    blocks = map(draw, range(0, replicates, width))
    measured = parallel_map(lambda d: _measure_replicates(d, corners, *trials, *weights), blocks)
    figures = np.concatenate(list(measured))
    return figures[~np.isnan(figures[:, 0])]


def draw_people(rng: np.random.Generator, count: int) -> Array:
    """(count,) how often each person is in one replicate."""
    return np.bincount(rng.integers(count, size=count), minlength=count)


def _possible_corners(sorted_scores: Array, is_target: Array) -> Array:
    """Under any weights the hull turns only at the ends, or where targets follow non-targets."""
    starts = roc.tie_starts(sorted_scores)
    has_target = np.logical_or.reduceat(is_target, starts)
    has_nontarget = np.logical_or.reduceat(~is_target, starts)
    return np.concatenate([[0], starts[1:][has_target[1:] & has_nontarget[:-1]], [len(is_target)]])


@kernel
def _measure_replicates(
    draws: Array,  # (people + 1, replicates)
    corners: Array,
    first_person: Array,
    second_person: Array,
    is_target: Array,
    wrong: Array,
    losses: Array,
    miss_weight: float,
    false_alarm_weight: float,
) -> Array:
    width = draws.shape[1]
    # Sums of weights by class; class 1 is the targets.
    total, errors, loss = np.zeros((2, width)), np.zeros((2, width)), np.zeros((2, width))
    rejected = np.zeros((2, width, len(corners)))
    for corner in range(1, len(corners)):
        for trial in range(corners[corner - 1], corners[corner]):
            kind, a, b = np.int64(is_target[trial]), first_person[trial], second_person[trial]
            trial_loss, trial_error = losses[trial], np.float64(wrong[trial])
            for r in range(width):
                weight = draws[a, r] * draws[b, r]
                total[kind, r] += weight
                errors[kind, r] += weight * trial_error
                loss[kind, r] += weight * trial_loss
        for r in range(width):
            rejected[0, r, corner], rejected[1, r, corner] = total[0, r], total[1, r]
    figures = np.full((width, 4), np.nan)
    for r in range(width):
        nontargets, targets = total[0, r], total[1, r]
        if nontargets == 0 or targets == 0:
            continue
        misses, alarms = rejected[1, r], nontargets - rejected[0, r]
        vertices = _convex_hull(misses, alarms)
        p_miss, p_fa = misses[vertices] / targets, alarms[vertices] / nontargets
        figures[r, 0] = _crossing(p_miss, p_fa)
        figures[r, 1] = (miss_weight * p_miss + false_alarm_weight * p_fa).min()
        figures[r, 2] = (
            miss_weight * errors[1, r] / targets + false_alarm_weight * errors[0, r] / nontargets
        )
        figures[r, 3] = loss[1, r] / targets + loss[0, r] / nontargets
    return figures
