"""JFA enrolment from several recordings: the joint mode of a speaker's y and z and every x.

It is found by conjugate gradients, whose cost grows only in proportion to the recordings. A
recording's sums are read once; it keeps only its counts, U'F and the precision of its x.
"""

from collections.abc import Callable, Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import runs
from spkv.subspace import packed
from spkv.subspace.posterior import Subspace, Whitened
from spkv.subspace.sessions import flatten

RECORDINGS_PER_PIECE = 64
TOLERANCE = 1e-6  # float32 allows no less


def joint_mode(
    voices: Subspace,
    channels: Subspace,
    residual_variances: Array,
    read: Callable[[Array], Whitened],
    speakers: Sequence[Array],
) -> tuple[Array, Whitened]:
    """Each speaker's y (M, R_v), and the pooled statistics less what y and the x's explain."""
    from scipy.sparse.linalg import LinearOperator, cg

    counts, linear, pooled = _summarise(channels, read, speakers)
    own_rows = np.split(np.arange(len(counts)), np.cumsum([len(s) for s in speakers])[:-1])
    own_counts = [counts[rows] for rows in own_rows]
    kept = 1 / (1 + pooled.counts * residual_variances)[:, :, None]  # k
    absorbed = residual_variances[:, None] * kept
    y_precisions = voices.precisions(pooled.counts * kept[:, :, 0])
    x_precisions, num_y = channels.precisions(counts), len(speakers) * voices.rank

    def split(unknowns: Array) -> tuple[Array, Array]:
        y, x = np.split(unknowns.astype(np.float32), [num_y])
        return y.reshape(len(speakers), voices.rank), x.reshape(len(counts), channels.rank)

    def pool(x: Array) -> Array:
        """(M, C, D): Σ NUx over each speaker's recordings."""
        weighted = [own.T @ x[rows] for own, rows in zip(own_counts, own_rows, strict=True)]
        return (np.stack(weighted, axis=1) @ channels.loadings.mT).swapaxes(0, 1)

    def spread(offsets: Array) -> Array:
        """(N, R_u): U'N times the offsets (M, C, D) of each recording's speaker."""
        projected = offsets.swapaxes(0, 1) @ channels.loadings
        return np.vstack([own @ projected[:, m] for m, own in enumerate(own_counts)])

    def times_precision(unknowns: Array) -> Array:
        y, x = split(unknowns)
        offsets = voices.expand(y)
        explained = pooled.counts[:, :, None] * offsets + pool(x)
        for_x = spread(offsets - absorbed * explained)
        for rows in runs(len(x), RECORDINGS_PER_PIECE):
            for_x[rows] += np.vecdot(
                packed.unpack(x_precisions[rows], channels.rank), x[rows, None]
            )
        return np.append(y + voices.project(kept * explained), for_x).astype(float)

    def precondition(unknowns: Array) -> Array:
        """Solve for y with every x fixed, and the reverse."""
        y, x = split(unknowns)
        y, x = packed.solve(y_precisions, y)[0], packed.solve(x_precisions, x)[0]
        return np.append(y, x).astype(float)

    target = np.append(voices.project(kept * pooled.sums), linear - spread(absorbed * pooled.sums))
    precision, rough_inverse = (
        LinearOperator((len(target), len(target)), apply, dtype=float)
        for apply in (times_precision, precondition)
    )
    y, x = split(cg(precision, target.astype(float), rtol=TOLERANCE, M=rough_inverse)[0])
    return y, Whitened(pooled.counts, pooled.sums - pool(x)).recentre(voices.expand(y))


def _summarise(
    channels: Subspace, read: Callable[[Array], Whitened], speakers: Sequence[Array]
) -> tuple[Array, Array, Whitened]:
    """Each recording's counts (N, C) and U'F (N, R_u), and each speaker's pooled statistics."""
    positions, owners = flatten(speakers)
    components, dimension, rank = channels.loadings.shape
    counts, linear = (np.empty((len(owners), size), np.float32) for size in (components, rank))
    shape = len(speakers), components, dimension
    pooled = Whitened(np.zeros(shape[:2]), np.zeros(shape))
    for rows in runs(len(positions), RECORDINGS_PER_PIECE):
        stats = read(positions[rows])
        counts[rows], linear[rows] = stats.counts, channels.project(stats.sums)
        stats.add_to(pooled, owners[rows])
    return counts, linear, Whitened(*(x.astype(np.float32) for x in (pooled.counts, pooled.sums)))
