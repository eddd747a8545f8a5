"""Each W_c'W_c in 16-bit integers, for the product with the counts that gives precisions.

This halves the largest product of the E-step, and the largest array. Every entry of the triangle
has its own step, chosen as in `gmm.fixed_point` so that no sum over the components overflows.
"""

import math

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel
from spkv.base.parallel import parallel_map
from spkv.base.simd import LANES, load, padded, store
from spkv.gmm import fixed_point
from spkv.gmm.fixed_point import COLUMNS, LARGEST_INTEGER, LENGTH, FixedPoint
from spkv.subspace import packed

GROUP = 16  # components that are rounded together
PANELS_PER_PIECE = 256
SMALLEST_RANK = 64  # below this, the product is a small part of the work
LARGEST_ERROR = 1.5e-3  # of a posterior mean, relative; the true one is about 0.4 of the estimate


def pays(components: int, rank: int) -> bool:
    large = components >= fixed_point.FEWEST_COMPONENTS and rank >= SMALLEST_RANK
    return fixed_point.AVAILABLE and large


class RoundedGrams:
    def __init__(self, loadings: Array) -> None:
        components, _, rank = loadings.shape
        self._diagonal, self._width = packed.diagonal_positions(rank), padded(components, GROUP)
        size = padded(packed.packed_size(rank), COLUMNS)
        panels = _aligned(size // COLUMNS, self._width // 2, COLUMNS)
        groups = [loadings[start : start + GROUP] for start in range(0, components, GROUP)]

        # The final steps depend on every component, so the first ones only keep within 16 bits:
        # no entry passes the root of the product of two on the diagonal.
        squares = parallel_map(lambda group: np.einsum("cdr,cdr->cr", group, group), groups)
        roots = np.sqrt(np.concatenate([*squares]).max(axis=0) + 1e-20)
        steps, constants = np.ones(size, np.float32), np.zeros(size, np.float32)
        steps[: packed.packed_size(rank)] = np.outer(roots, roots)[np.triu_indices(rank)]
        steps /= np.float32(LARGEST_INTEGER - 1)
        constants[self._diagonal] = 1
        scales = 1 / steps

        def fill(index: int) -> None:
            _interleave(packed.grams(groups[index]), scales, index * GROUP // 2, panels)

        def shorten(start: int) -> None:
            piece = slice(start, start + PANELS_PER_PIECE)
            integers = (
                panels[piece].view(np.int16).reshape(-1, self._width // GROUP, GROUP * COLUMNS)
            )
            _shorten(integers, steps.reshape(-1, COLUMNS)[piece])

        list(parallel_map(fill, range(len(groups))))
        list(parallel_map(shorten, range(0, len(panels), PANELS_PER_PIECE)))
        self._model = FixedPoint(panels, steps, constants)

    def precisions(self, counts: Array) -> Array:
        """(N, P and some padding): packed Λ."""
        design = np.zeros((len(counts), self._width), np.float32)
        design[:, : counts.shape[1]] = counts
        design[~design.any(axis=1), 0] = 1e-20  # a row of zeros has no scale
        out = _aligned(padded(len(counts), fixed_point.ROWS), len(self._model.steps))
        fixed_point.multiply(design, self._model, out)
        return out[: len(counts)]

    def doubtful(self, counts: Array, pivots: Array) -> Array:
        """The rows where rounding may show, as when one component has nearly all the frames.

        Rounding adds noise of about |N| steps / √6 to each entry of Λ. What matters is its size
        beside the squared Cholesky `pivots` (N, R).
        """
        relative = np.linalg.norm(self._model.steps[self._diagonal] / pivots**2, axis=1)
        errors = relative * np.linalg.norm(counts, axis=1) / np.sqrt(6)
        return np.flatnonzero(~(errors <= LARGEST_ERROR))


def _aligned(*shape: int) -> Array:
    """Floats that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + COLUMNS, np.float32)
    return memory[-memory.ctypes.data // 4 % COLUMNS :][:size].reshape(shape)


@kernel
def _interleave(grams: Array, scales: Array, first_pair: int, panels: Array) -> None:
    """Round a group's `grams` (at most GROUP, P) into its part of every panel."""
    pairs = np.zeros((GROUP // 2, 64 * COLUMNS), np.int32)
    lanes, width = pairs.view(np.float32), pairs.shape[1]
    for start in range(0, grams.shape[1], width):
        pairs[:, :] = 0
        for c in range(len(grams)):
            gram, scale, pair = grams[c, start : start + width], scales[start:], pairs[c // 2]
            shift = np.int32(c % 2 * 16)
            for p in range(len(gram)):
                pair[p] |= np.int32((np.int32(np.rint(gram[p] * scale[p])) & 0xFFFF) << shift)
        for p in range(0, min(width, len(scales) - start), COLUMNS):
            place = ((start + p) // COLUMNS * panels.shape[1] + first_pair) * COLUMNS
            for k in range(len(pairs)):
                for half in (0, LANES):
                    store(panels, place + k * COLUMNS + half, load(lanes, k * width + p + half))


@kernel
def _shorten(panels: Array, steps: Array) -> None:
    """Coarsen each column that is longer than LENGTH. `panels` is (K, groups, GROUP × COLUMNS)."""
    squares, scales = np.empty(GROUP * COLUMNS, np.float32), np.empty(GROUP * COLUMNS, np.float32)
    for n in range(len(panels)):
        squares[:] = 0
        for g in range(panels.shape[1]):
            group = panels[n, g]
            for p in range(len(group)):
                squares[p] += np.float32(group[p]) * np.float32(group[p])
        for column in range(COLUMNS):
            total = np.float32(0)
            for p in range(2 * column, len(squares), 2 * COLUMNS):
                total += squares[p] + squares[p + 1]
            growth = max(1.0, np.sqrt(total) / LENGTH)
            steps[n, column] *= growth
            for p in range(2 * column, len(squares), 2 * COLUMNS):
                scales[p] = scales[p + 1] = 1 / growth
        for g in range(panels.shape[1]):
            group = panels[n, g]
            for p in range(len(group)):
                group[p] = np.int32(np.rint(np.float32(group[p]) * scales[p]))
