"""The linear projections that Fishervoice and PLDA share.

`vectors` is (N, D) and centred, and `speakers` has the positions of each speaker's vectors.
A projection is (D, R) and acts from the right, strongest direction first. A speaker of weight w
counts as w copies of that speaker.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.parallel import runs
from spkv.subspace.sessions import flatten, group_means

# Eigenvalues below this share of the largest are the rounding of float32 inputs.
NEGLIGIBLE = 1e-10
NEIGHBOURS_PER_BLOCK = 256
DISTANCES_PER_BLOCK = 1 << 18


def require_repeats(speakers: Sequence[Array], place: object) -> None:
    """Refuse labels from which within- and between-speaker variation cannot both be learned."""
    total = sum(map(len, speakers))
    if len(speakers) < 2 or total == len(speakers):
        raise UserError(
            f"{place}: {total} recordings of {len(speakers)} speakers; training needs at least two "
            "speakers, and some with several recordings to show how a voice varies"
        )


def fitting_bytes(count: int, dimension: int) -> int:
    """Memory for a few float64 copies of the vectors, and an eigendecomposition."""
    return 8 * (5 * count * dimension + 5 * min(count, dimension) ** 2)


def unit_length(vectors: Array) -> Array:
    """Zero vectors stay zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def leading_axes(scatter: Array, limit: int) -> tuple[Array, Array]:
    """At most `limit` eigenvalues that are not negligible, and their eigenvectors."""
    values, axes = np.linalg.eigh(scatter)
    count = min(limit, int((values > NEGLIGIBLE * values.max(initial=0)).sum()))
    return values[::-1][:count], axes[:, ::-1][:, :count]


def gram_root(basis: Array) -> Array:
    """The symmetric (R, R) S with S'S = B'B. Sy has the lengths and angles of the long By."""
    values, axes = np.linalg.eigh(basis.T @ basis)
    return axes * np.sqrt(np.maximum(values, 0)) @ axes.T


def principal_axes(vectors: Array, limit: int) -> Array:
    """PCA (Eq. 9), through the smaller of the covariance and the Gram matrix."""
    if vectors.shape[1] <= len(vectors):
        return leading_axes(vectors.T @ vectors, limit)[1]
    values, axes = leading_axes(vectors @ vectors.T, limit)
    return vectors.T @ (axes / np.sqrt(values))


def speaker_shares(speakers: Sequence[Array], weights: Array | float = 1.0) -> Array:
    """Each speaker's share of all the vectors."""
    counts = weights * np.array([len(group) for group in speakers])
    return counts / counts.sum()


def within_covariance(
    vectors: Array, speakers: Sequence[Array], weights: Array | float = 1.0
) -> Array:
    members, owners = flatten(speakers)
    deviations = vectors[members] - group_means(vectors, speakers)[owners]
    deviations *= np.sqrt(speaker_shares(speakers, weights) / np.bincount(owners))[owners, None]
    return deviations.T @ deviations


def between_covariance(
    vectors: Array, speakers: Sequence[Array], weights: Array | float = 1.0
) -> Array:
    means = group_means(vectors, speakers)
    return (means.T * speaker_shares(speakers, weights)) @ means


def within_whitening(
    vectors: Array,
    speakers: Sequence[Array],
    limit: int,
    shrinkage: float,
    weights: Array | float = 1.0,
) -> Array:
    """Φ Λ^(−1/2) of S_w (Eq. 10), with each eigenvalue moved `shrinkage` of the way to the mean."""
    within = within_covariance(vectors, speakers, weights)
    values, axes = leading_axes(within, limit)
    if not len(values) or np.trace(within) <= NEGLIGIBLE * np.square(vectors).mean():
        return axes[:, :0]
    return axes / np.sqrt((1 - shrinkage) * values + shrinkage * values.mean())


def require_variation(dimensions: int) -> None:
    if not dimensions:
        raise UserError(
            "each speaker's training vectors are all the same, so nothing shows how a voice "
            "varies; use different recordings of each speaker"
        )


def nonparametric_scatter(
    vectors: Array, speakers: Sequence[Array], neighbours: int, exponent: float = 1.0
) -> Array:
    """S_b = Σ_x Σ_j w (x − m_j)(x − m_j)', over each speaker j other than x's own, i.

    m_j is the mean of x's nearest `neighbours` in j, and w = min(d_i^α, d_j^α) / (d_i^α + d_j^α),
    with d the distance to the last of those neighbours. Vectors that tie for last all count.
    Expanding the square leaves matrix products in which no m_j is formed.
    """
    members, owners = flatten(speakers)
    queries = np.concatenate([group for group in speakers if len(group) > 1] or [members[:0]])
    owner_of = owners[np.argsort(members)][queries]
    points, own = vectors[queries], _own_reach(vectors, speakers, neighbours)[queries]
    total_weights = np.zeros(len(points))
    scatter = np.zeros((vectors.shape[1],) * 2)
    for block in _equal_sized(speakers):
        others = vectors[np.array([speakers[index] for index in block])]  # (S, n, D)
        flat, last = others.reshape(-1, others.shape[2]), min(neighbours, others.shape[1]) - 1
        pull = np.zeros_like(others)  # for each neighbour, its share of Σ w (m − 2x)
        for rows in runs(len(points), max(64, DISTANCES_PER_BLOCK // len(flat))):
            squares = _squared_distances(flat, points[rows]).reshape(*others.shape[:2], -1)
            reach = np.partition(squares, last, axis=1)[:, last]  # (S, queries)
            chosen = squares <= reach[:, None]
            shares = chosen / chosen.sum(axis=1, keepdims=True)
            weights = _boundary_weights(own[rows], reach, exponent)
            weights *= block[:, None] != owner_of[rows]
            weighted = shares * weights[:, None]
            total_weights[rows] += weights.sum(axis=0)
            if others.shape[1] <= others.shape[2]:
                pull += (weighted @ shares.mT) @ others
            else:
                pull += weighted @ (shares.mT @ others)
            pull -= 2 * (weighted.reshape(len(flat), -1) @ points[rows]).reshape(others.shape)
        scatter += flat.T @ pull.reshape(flat.shape)
    return (scatter + scatter.T) / 2 + (points.T * total_weights) @ points


def _boundary_weights(own: Array, other: Array, exponent: float) -> Array:
    """w from squared distances: 0.5 on the boundary between two speakers, 0 far from it."""
    near, far = np.minimum(own, other), np.maximum(own, other)
    ratio = np.divide(near, far, out=np.ones_like(far), where=far > 0) ** (exponent / 2)
    return ratio / (1 + ratio)


def _own_reach(vectors: Array, speakers: Sequence[Array], neighbours: int) -> Array:
    """(N,) d_i². A vector is its own nearest, at rank 0."""
    reach = np.zeros(len(vectors))
    for group in speakers:
        last = min(neighbours, len(group) - 1)
        for rows in runs(len(group), NEIGHBOURS_PER_BLOCK):
            squares = _squared_distances(vectors[group[rows]], vectors[group])
            reach[group[rows]] = np.partition(squares, last, axis=1)[:, last]
    return reach


def _equal_sized(speakers: Sequence[Array]) -> Iterator[Array]:
    """Blocks of the indices of speakers who have equally many vectors."""
    order = sorted(range(len(speakers)), key=lambda index: len(speakers[index]))
    for size, same in groupby(order, key=lambda index: len(speakers[index])):
        indices = np.array(list(same))
        yield from (indices[run] for run in runs(len(indices), NEIGHBOURS_PER_BLOCK // size or 1))


def _squared_distances(first: Array, second: Array) -> Array:
    """Equal vectors are at exactly zero, whatever the rounding."""
    lengths = np.vecdot(first, first)[:, None] + np.vecdot(second, second)
    squares = (-2 * first) @ second.T
    squares += lengths
    lengths *= NEGLIGIBLE
    squares[squares < lengths] = 0
    return squares
