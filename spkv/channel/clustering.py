"""Find channels in recordings that have no channel labels."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from spkv.base.arrays import Array
from spkv.gmm.kernel import Kernel

RELEVANCE = 16.0
NUM_DIRECTIONS = 10


def describe(kernel: Kernel, frames: Array) -> Array:
    """(2 C D,): how the recording moves each mean and scales each variance of a small GMM.

    The variances matter: per-recording normalisation hides much of a channel from the means.
    """
    gmm, sums = kernel.gmm, kernel.sums(frames)
    counts = sums.zeroth[:, None] + RELEVANCE
    shifts = sums.first / counts / np.sqrt(gmm.variances)
    ratios = (sums.second / gmm.variances + RELEVANCE) / counts - shifts**2
    # Scaled so that squared distance approximates Kullback-Leibler divergence.
    changes = np.hstack([shifts, np.log(np.maximum(ratios, 1e-3)) / np.sqrt(2)])
    return (np.sqrt(gmm.weights)[:, None] * changes).ravel().astype(np.float32)


def cluster(descriptions: Array, speakers: Array | None, count: int, seed: int) -> Array:
    """(N,) cluster numbers, largest cluster first.

    With `speakers` (N,), most of each speaker's mean is taken out first; otherwise the clusters
    would be partly groups of voices, and compensating for them would remove the speaker.
    """
    residuals = descriptions - descriptions.mean(axis=0)
    if speakers is not None:
        totals = np.zeros((speakers.max() + 1, residuals.shape[1]), np.float32)
        np.add.at(totals, speakers, residuals)
        residuals -= totals[speakers] / (np.bincount(speakers)[speakers, None] + 1)
    left, spreads, _ = randomized_svd(residuals, NUM_DIRECTIONS, random_state=seed)
    points = left * spreads
    count = min(count, len(np.unique(points, axis=0)))
    labels = KMeans(count, n_init=10, random_state=seed).fit_predict(points)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
