"""Find channels in recordings that have no channel labels."""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import parallel_map
from spkv.gmm.kernel import Kernel

RELEVANCE = 16.0
NUM_DIRECTIONS, POWER_ITERS = 10, 7
NUM_STARTS, MOST_ITERS = 10, 100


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
    rng = np.random.default_rng(seed)
    points = principal_coordinates(residuals, NUM_DIRECTIONS, rng)
    tries = parallel_map(lambda start: k_means(points, count, start), rng.spawn(NUM_STARTS))
    labels, _ = min(tries, key=lambda found: found[1])
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def principal_coordinates(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """(N, count), by subspace iteration with twice as many directions."""
    axes = rng.standard_normal((rows.shape[1], 2 * count), np.float32)
    for _ in range(POWER_ITERS):
        axes = np.linalg.qr(((rows @ axes).T @ rows).T).Q
    coordinates = (rows @ axes).astype(float)
    return coordinates @ np.linalg.eigh(coordinates.T @ coordinates).eigenvectors[:, -count:]


def k_means(points: Array, count: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Labels and their squared error. Each first centre is the best of a few points drawn by
    squared distance (greedy k-means++). Few distinct points give fewer clusters."""
    centres = points[[rng.integers(len(points))]]
    nearest = _squared_distances(points, centres)[:, 0]
    while len(centres) < count and nearest.max() > 1e-10 * np.square(points).max():
        drawn = points[rng.choice(len(points), 4, p=nearest / nearest.sum())]
        left = np.minimum(nearest[:, None], _squared_distances(points, drawn))
        best = left.sum(axis=0).argmin()
        centres, nearest = np.vstack([centres, drawn[best]]), left[:, best]
    labels = np.full(len(points), -1)
    for _ in range(MOST_ITERS):
        earlier, labels = labels, _squared_distances(points, centres).argmin(axis=1)
        used, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        centres = (labels == np.arange(len(used))[:, None]) @ points / sizes[:, None]
        if np.array_equal(labels, earlier):
            break
    return labels, float(np.square(points - centres[labels]).sum())


def _squared_distances(points: Array, centres: Array) -> Array:
    squares = np.vecdot(points, points)[:, None] + np.vecdot(centres, centres)
    return np.maximum(squares - 2 * points @ centres.T, 0)
