"""The compiled loops of the GMM kernel. `kernel` is their only caller.

Posteriors are sparse: frame t has `components[k]` with `values[k]` for k from `offsets[t]` up to
`offsets[t + 1]`. W is a row's width, padded to whole vectors.
"""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel
from spkv.base.simd import (
    LANES,
    aligned_cleared,
    aligned_empty,
    count_ones,
    exp_of_negative,
    lanes_at_least,
    largest_lane,
    load,
    maximum,
    multiply_add,
    splat,
    store,
    sum_of_lanes,
    trailing_zeros,
)
from spkv.gmm.fixed_point import FixedPoint, multiply

SparseRows = tuple[Array, Array, Array, Array]

BLOCK_FRAMES = 256
CACHED_FRAMES = 48  # whose log-densities stay in the cache
MASK_BITS = 64  # the number of components is padded to a multiple of this
AT_ONCE = 4  # bits taken from a mask between two branches
KEYS_AT_ONCE = 32  # a search runs on to a multiple of this, which spares it a scalar tail
FREE_BITS = (1 << 29) - 1
FARTHEST = 1e6  # standard deviations; clipping there keeps squares finite


@kernel
def expand(frames: Array, centre: Array, scale: Array, width: int) -> Array:
    """(T, W) rows [1, z, z², 0...] of standardised frames z."""
    dimension = frames.shape[1]
    design = aligned_cleared(len(frames), width)
    for t in range(len(frames)):
        frame, linear, squares = frames[t], design[t, 1:], design[t, 1 + dimension :]
        design[t, 0] = 1
        for d in range(dimension):
            z = (frame[d] - centre[d]) * scale[d]
            z = min(max(z, np.float32(-FARTHEST)), np.float32(FARTHEST))
            linear[d] = z
            squares[d] = z * z
    return design


@kernel
def posteriors(rows: Array, rounded: FixedPoint | None, beam: float) -> SparseRows:
    """Offsets, components, values and (T,) log-likelihoods, keeping all within `beam` nats.

    `rows` is the (T, W) design of a `rounded` model, or without one the (T, C) log-densities.
    """
    num_frames, num_columns = rows.shape
    if rounded is not None:
        num_columns = len(rounded.steps)
        products = aligned_empty(CACHED_FRAMES, num_columns)
    offsets = np.zeros(num_frames + 1, np.int64)
    log_likelihoods = np.empty(num_frames)
    components = np.empty(32 * num_frames + num_columns + AT_ONCE, np.int32)
    values = np.empty(len(components), np.float32)
    for start in range(0, num_frames, CACHED_FRAMES):
        stop = min(start + CACHED_FRAMES, num_frames)
        block = rows[start:stop]
        if rounded is not None:
            multiply(block, rounded, products)
            block = products
        for t in range(start, stop):
            if offsets[t] + num_columns + AT_ONCE > len(values):
                components = np.concatenate((components, components))
                values = np.concatenate((values, values))
            offsets[t + 1], log_likelihoods[t] = _keep_likely(
                block[t - start], np.float32(beam), components, values, offsets[t]
            )
        kept = values[offsets[start] : offsets[stop]]
        for k in range(len(kept)):
            kept[k] = exp_of_negative(kept[k])
        for t in range(start, stop):
            log_likelihoods[t] += np.log(_normalise(values, offsets[t], offsets[t + 1]))
    return offsets, components[: offsets[-1]], values[: offsets[-1]], log_likelihoods


@kernel
def _keep_likely(
    row: Array, beam: np.float32, components: Array, values: Array, end: int
) -> tuple[int, float]:
    """Append the row's entries within the beam, less its maximum. Returns (new end, maximum)."""
    peaks = load(row, 0)
    for base in range(0, len(row), MASK_BITS):
        peak = load(row, base)
        for c in range(LANES, MASK_BITS, LANES):
            peak = maximum(peak, load(row, base + c))
        peaks = maximum(peaks, peak)
    best = largest_lane(peaks)
    threshold, start = splat(best - beam), end
    for base in range(0, len(row), MASK_BITS):
        mask = 0
        for c in range(0, MASK_BITS, LANES):
            mask |= lanes_at_least(load(row, base + c), threshold) << c
        place, end = end, end + count_ones(mask)
        while True:  # what is written past `end` is overwritten, which beats a branch for each bit
            for k in range(AT_ONCE):
                components[np.uint64(place + k)] = base + trailing_zeros(mask)
                mask &= mask - 1
            if not mask:
                break
            place += AT_ONCE
    for k in range(np.uint64(start), np.uint64(end)):  # unsigned: no wrap-around test
        values[k] = row[np.uint32(components[k])] - best
    return end, best


@kernel
def _normalise(values: Array, start: int, stop: int) -> np.float32:
    total = np.float32(0)
    for k in range(np.uint64(start), np.uint64(stop)):
        total += values[k]
    for k in range(np.uint64(start), np.uint64(stop)):
        values[k] /= total
    return total


@kernel
def sum_frames(
    offsets: Array, components: Array, values: Array, design: Array, shape: tuple[int, int]
) -> Array:
    """Σ_t γ_t(c) design[t] for each c, over as many columns as `shape` (C, W) has."""
    sums, width = aligned_cleared(*shape), shape[1]
    for t in range(len(design)):
        source = t * design.shape[1]
        for k in range(np.uint64(offsets[t]), np.uint64(offsets[t + 1])):
            weight, target = splat(values[k]), components[k] * width
            for w in range(0, width, LANES):
                total = multiply_add(weight, load(design, source + w), load(sums, target + w))
                store(sums, target + w, total)
    return sums


@kernel
def add_statistics(sums: Array, centre: Array, scale: Array, zeroth: Array, first: Array) -> None:
    """Add sums of [1, z] to those of 1 and of the frames before they were standardised."""
    spread = np.float32(1) / scale
    for c in range(len(sums)):
        count, linear, total = sums[c, 0], sums[c, 1:], first[c]
        zeroth[c] += count
        for d in range(len(centre)):
            total[d] += linear[d] * spread[d] + count * centre[d]


@kernel
def mix_rows(offsets: Array, components: Array, values: Array, table: Array) -> Array:
    """(T, W): Σ_c γ_t(c) table[c]."""
    width = table.shape[1]
    mixed = aligned_cleared(len(offsets) - 1, width)
    for t in range(len(mixed)):
        for k in range(np.uint64(offsets[t]), np.uint64(offsets[t + 1])):
            weight, source, target = splat(values[k]), components[k] * width, t * width
            for w in range(0, width, LANES):
                total = multiply_add(weight, load(table, source + w), load(mixed, target + w))
                store(mixed, target + w, total)
    return mixed


@kernel
def top_components(
    offsets: Array, components: Array, values: Array, count: int
) -> tuple[Array, Array]:
    """(T, count) components and posteriors, best first. Unused places have posterior zero.

    Each place goes to the largest key below the last, which vectorises where sorting would branch.
    A key is a value's bits as a float64, with its position in those that a float32 leaves free.
    """
    top = np.zeros((len(offsets) - 1, count), np.int32)
    weights = np.zeros(top.shape, np.float32)
    widened = np.empty(np.diff(offsets).max() + KEYS_AT_ONCE if len(top) else 0)
    keys = widened.view(np.int64)
    for t in range(len(top)):
        first, size = offsets[t], offsets[t + 1] - offsets[t]
        for k in range(np.uint64(size)):
            widened[k] = values[np.uint64(first) + k]
            keys[k] += size - np.int64(k)
        for k in range(KEYS_AT_ONCE):
            keys[np.uint64(size + k)] = 0
        last = np.iinfo(np.int64).max
        for place in range(min(count, size)):
            best = 0
            for k in range(np.uint64(-(-size // KEYS_AT_ONCE) * KEYS_AT_ONCE)):
                best = max(best, keys[k] if keys[k] < last else 0)
            last, k = best, first + size - (best & FREE_BITS)
            top[t, place], weights[t, place] = components[k], values[k]
    return top, weights


@kernel
def tied_ratios(
    design: Array,
    top: Array,
    log_weights: Array,
    tables: Array,
    rows: Array,
    vectors: tuple[int, ...],
) -> Array:
    """Σ_t log Σ_k exp(log_weights[t, k] + tables[row, top[t, k]] · design[t]) for each row.

    `vectors` has an item for each vector in a row. Its length is part of its type, so the product
    is unrolled and a frame stays in registers.
    """
    (num_frames, count), num_components, width = top.shape, tables.shape[1], len(vectors) * LANES
    ratios = np.zeros(len(rows))
    terms = np.empty((count, BLOCK_FRAMES), np.float32)
    peaks, totals = np.empty(BLOCK_FRAMES, np.float32), np.empty(BLOCK_FRAMES, np.float32)
    for m in range(len(rows)):
        table = rows[m] * num_components * width
        for start in range(0, num_frames, BLOCK_FRAMES):
            size = min(BLOCK_FRAMES, num_frames - start)
            for i in range(size):
                frame, t = (start + i) * design.shape[1], np.uint64(start + i)
                for k in range(np.uint64(count)):
                    row, product = table + top[t, k] * width, splat(0)
                    for w in range(0, width, LANES):
                        product = multiply_add(
                            load(tables, row + w), load(design, frame + w), product
                        )
                    terms[k, np.uint64(i)] = sum_of_lanes(product) + log_weights[t, k]
            peaks[:], totals[:] = -np.inf, 0
            for k in range(count):
                for i in range(size):
                    peaks[i] = max(peaks[i], terms[k, i])
            for k in range(count):
                for i in range(size):
                    totals[i] += exp_of_negative(terms[k, i] - peaks[i])
            for first in range(0, size, 32):  # one logarithm for 32 frames
                peak_sum, total_product = 0.0, 1.0
                for i in range(first, min(first + 32, size)):
                    peak_sum += peaks[i]
                    total_product *= totals[i]
                ratios[m] += peak_sum + np.log(total_product)
    return ratios
