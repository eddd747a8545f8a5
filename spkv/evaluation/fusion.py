"""Prior-weighted logistic regression from S systems' scores to a natural-log likelihood ratio.

N trials of a class cannot show that something never happens in it. So, as in Laplace's rule of
succession, each class is taken to behave like the other 1/(N + 2) of the time. In the fit this
keeps the weights finite on separated scores; in the output it keeps the likelihood ratio between
1/(targets + 2) and non-targets + 2.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.parallel import parallel_map
from spkv.evaluation.metrics import softplus
from spkv.evaluation.speakers import Speakers

WEIGHT_PRIOR_VARIANCE = 25.0  # of a weight on scores of unit spread; settles redundant systems
MOST_NEWTON_STEPS = 100


@dataclass(frozen=True)
class Calibration:
    weights: Array  # (S,)
    offset: float
    targets: int  # the trials that it was fitted on
    nontargets: int

    def log_likelihood_ratios(self, scores: Array) -> Array:
        """(S, trials) -> (trials,). Rises strictly with the weighted sum, and 0 stays 0."""
        linear = self.weights @ scores + self.offset
        a, b = _doubt(self.targets), _doubt(self.nontargets)
        as_target = np.logaddexp(linear + math.log1p(-a), math.log(a))
        return as_target - np.logaddexp(math.log1p(-b), linear + math.log(b))


def fit_calibration(scores: Array, is_target: Array, p_target: float) -> Calibration:
    """`scores` is (S, trials), and both classes are present."""
    targets, nontargets = int(is_target.sum()), int((~is_target).sum())
    a, b = _doubt(targets), _doubt(nontargets)
    # The weight of each trial as an example of either class.
    as_target = p_target * np.where(is_target, (1 - a) / targets, a / nontargets)
    as_nontarget = (1 - p_target) * np.where(is_target, b / targets, (1 - b) / nontargets)
    share = np.where(is_target, 0.5 / targets, 0.5 / nontargets)
    centre = scores @ share
    spread = np.sqrt((scores - centre[:, None]) ** 2 @ share)
    spread[np.ptp(scores, axis=1) == 0] = np.inf  # a constant system gets no weight
    inputs = np.vstack([(scores - centre[:, None]) / spread[:, None], np.ones(len(is_target))])
    evidence = min(targets / p_target, nontargets / (1 - p_target))  # in trials
    ridge = np.append(np.full(len(scores), 1 / (WEIGHT_PRIOR_VARIANCE * evidence)), 0)
    log_odds = math.log(p_target / (1 - p_target))
    start = np.append(np.zeros(len(scores)), log_odds)
    solution = _minimise_cross_entropy(inputs, as_target, as_nontarget, ridge, start)
    weights = solution[:-1] / spread
    offset = float(solution[-1] - log_odds - weights @ centre)
    return Calibration(weights, offset, targets, nontargets)


def assign_folds(speakers: Speakers, is_target: Array, count: int, seed: int) -> Array:
    """(people,) folds, over which the people who have target trials are dealt evenly."""
    order = np.random.default_rng(seed).permutation(speakers.count)
    order = order[np.argsort(np.isin(order, speakers.models[is_target]), kind="stable")]
    return np.argsort(order) % count


def fold_pairs(count: int) -> list[tuple[int, int]]:
    return list(combinations_with_replacement(range(count), 2))


def fit_held_out(
    scores: Array, is_target: Array, p_target: float, folds: Speakers
) -> tuple[Calibration, ...]:
    """For each of `fold_pairs`, a fit on the trials with neither side in either fold."""

    def fit(pair: tuple[int, int]) -> Calibration:
        kept = ~(np.isin(folds.models, pair) | np.isin(folds.tests, pair))
        if (targets := is_target[kept].sum()) in (0, kept.sum()):
            raise UserError(
                f"holding out two of {folds.count} folds leaves {targets} target and "
                f"{kept.sum() - targets} non-target trials to fit on; use more folds or speakers"
            )
        return fit_calibration(scores[:, kept], is_target[kept], p_target)

    return tuple(parallel_map(fit, fold_pairs(folds.count)))


def impostor_scale(scores: Array) -> tuple[Array, Array]:
    """Each row's centre and spread from its lower half, which mostly holds non-targets."""
    low, median = np.quantile(scores, [0.16, 0.5], axis=1)  # one deviation apart if Gaussian
    return median, np.where(median > low, median - low, scores.std(axis=1))


def _doubt(trials: int) -> float:
    return 1 / (trials + 2)


def _minimise_cross_entropy(
    inputs: Array, as_target: Array, as_nontarget: Array, ridge: Array, start: Array
) -> Array:
    """Newton's method, halving any step that does not lower the loss."""
    mass = as_target + as_nontarget

    def evaluate(point: Array) -> tuple[float, Array]:
        logits = point @ inputs
        soft = softplus(logits)
        return mass @ soft - as_target @ logits + ridge @ point**2 / 2, np.exp(logits - soft)

    point = start
    loss, posterior = evaluate(point)
    for _ in range(MOST_NEWTON_STEPS):
        gradient = inputs @ (mass * posterior - as_target) + ridge * point
        hessian = (inputs * (mass * posterior * (1 - posterior))) @ inputs.T + np.diag(ridge)
        step = np.linalg.lstsq(hessian, gradient)[0]
        if step @ gradient < 1e-12 * loss:
            return point - step
        while (tried := evaluate(point - step))[0] > loss:
            step /= 2
        point, (loss, posterior) = point - step, tried
    return point
