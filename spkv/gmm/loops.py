"""The compiled loops of the GMM kernel. `kernel` is their only caller.

Posteriors are sparse: frame t has `components[k]` with `values[k]` for k from `offsets[t]` up to
`offsets[t + 1]`. W is a row's width, padded to whole vectors.
"""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import inlined, kernel
from spkv.base.simd import (
    LANES,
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
ROUNDED_FRAMES = 48  # the integer product repacks nothing, so its blocks can stay in cache
MASK_BITS = 64  # the number of components is padded to a multiple of this
FARTHEST = 1e6  # standard deviations; clipping there keeps squares finite


@kernel
def expand(frames: Array, centre: Array, scale: Array, width: int) -> Array:
    """(T, W) rows [1, z, z², 0...] of standardised frames z."""
    dimension = frames.shape[1]
    design = np.zeros((len(frames), width), np.float32)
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
def float_posteriors(design: Array, packed: Array, beam: float) -> SparseRows:
    return _posteriors(design, packed, None, packed.shape[1], beam)


@kernel
def fixed_posteriors(design: Array, rounded: FixedPoint, beam: float) -> SparseRows:
    return _posteriors(design, None, rounded, len(rounded.steps), beam)


@inlined
def _posteriors(
    design: Array, packed: Array | None, rounded: FixedPoint | None, num_columns: int, beam: float
) -> SparseRows:
    """Offsets, components, values and (T,) log-likelihoods, keeping all within `beam` nats.

    The model comes in one of its two forms; numba compiles only the branch of that one.
    """
    num_frames, block_frames = len(design), BLOCK_FRAMES if rounded is None else ROUNDED_FRAMES
    offsets = np.zeros(num_frames + 1, np.int64)
    log_likelihoods = np.empty(num_frames)
    components = np.empty(32 * num_frames + num_columns, np.int32)
    values = np.empty(len(components), np.float32)
    block = np.empty((block_frames, num_columns), np.float32)
    for start in range(0, num_frames, block_frames):
        stop = min(start + block_frames, num_frames)
        if packed is not None:
            np.dot(design[start:stop], packed, block[: stop - start])
        if rounded is not None:
            multiply(design[start:stop], rounded, block)
        for t in range(start, stop):
            if offsets[t] + num_columns > len(values):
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
    even, odd = load(row, 0), load(row, LANES)
    for c in range(2 * LANES, len(row), 2 * LANES):
        even, odd = maximum(even, load(row, c)), maximum(odd, load(row, c + LANES))
    best = largest_lane(maximum(even, odd))
    threshold = splat(best - beam)
    for base in range(0, len(row), MASK_BITS):
        mask = 0
        for c in range(0, MASK_BITS, LANES):
            mask |= lanes_at_least(load(row, base + c), threshold) << c
        while mask:
            component = np.uint64(base + trailing_zeros(mask))  # unsigned: no wrap-around test
            components[np.uint64(end)] = component
            values[np.uint64(end)] = row[component] - best
            end += 1
            mask &= mask - 1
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
def add_frames(
    offsets: Array, components: Array, values: Array, design: Array, sums: Array
) -> None:
    """sums[c] += Σ_t γ_t(c) design[t], over as many columns as `sums` (C, W) has."""
    width = sums.shape[1]
    for t in range(len(design)):
        source = t * design.shape[1]
        for k in range(np.uint64(offsets[t]), np.uint64(offsets[t + 1])):
            weight, target = splat(values[k]), components[k] * width
            for w in range(0, width, LANES):
                total = multiply_add(weight, load(design, source + w), load(sums, target + w))
                store(sums, target + w, total)


@kernel
def mix_rows(offsets: Array, components: Array, values: Array, table: Array) -> Array:
    """(T, W): Σ_c γ_t(c) table[c]."""
    width = table.shape[1]
    mixed = np.zeros((len(offsets) - 1, width), np.float32)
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
    """(T, count) components and posteriors, best first. Unused places have posterior zero."""
    top = np.zeros((len(offsets) - 1, count), np.int32)
    weights = np.zeros(top.shape, np.float32)
    for t in range(len(top)):
        for k in range(offsets[t], offsets[t + 1]):
            if values[k] > weights[t, count - 1]:
                place = count - 1
                while place > 0 and values[k] > weights[t, place - 1]:
                    top[t, place], weights[t, place] = top[t, place - 1], weights[t, place - 1]
                    place -= 1
                top[t, place], weights[t, place] = components[k], values[k]
    return top, weights


@kernel
def tied_ratios(design: Array, top: Array, log_weights: Array, tables: Array, rows: Array) -> Array:
    """Σ_t log Σ_k exp(log_weights[t, k] + tables[row, top[t, k]] · design[t]) for each row."""
    (num_frames, count), (_, num_components, width) = top.shape, tables.shape
    ratios = np.zeros(len(rows))
    terms = np.empty((count, BLOCK_FRAMES), np.float32)
    peaks, totals = np.empty(BLOCK_FRAMES, np.float32), np.empty(BLOCK_FRAMES, np.float32)
    for m in range(len(rows)):
        table = rows[m] * num_components * width
        for start in range(0, num_frames, BLOCK_FRAMES):
            size = min(BLOCK_FRAMES, num_frames - start)
            for i in range(size):
                frame = (start + i) * design.shape[1]
                for k in range(count):
                    row, product = table + top[start + i, k] * width, splat(0)
                    for w in range(0, width, LANES):
                        product = multiply_add(
                            load(tables, row + w), load(design, frame + w), product
                        )
                    terms[k, i] = sum_of_lanes(product) + log_weights[start + i, k]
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
