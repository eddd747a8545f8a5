"""Streaming statistics by recording and by speaker."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from spkv.base.arrays import Array
from spkv.base.parallel import equal_runs, runs
from spkv.base.recycling import Recycler
from spkv.gmm.model import Gmm, Statistics
from spkv.subspace.posterior import Batches, Whitened, Whitener, batch_size

log = logging.getLogger(__name__)

READ_BYTES = 4 << 20  # at once, so that they are whitened from the cache


class Recordings(Protocol):
    """Statistics that can be read a part at a time, as an archive's can."""

    def __len__(self) -> int: ...

    def read(self, positions: Array | slice) -> Statistics: ...


def group_by_label(labels: Sequence[str]) -> list[Array]:
    """The positions of each label, in order of first appearance."""
    positions: dict[str, list[int]] = {}
    for position, label in enumerate(labels):
        positions.setdefault(label, []).append(position)
    return [np.array(members) for members in positions.values()]


def flatten(groups: Sequence[Array]) -> tuple[Array, Array]:
    """The members of all groups end to end, and the group of each."""
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return np.concatenate([np.zeros(0, int), *groups]), owners


def group_means(vectors: Array, groups: Sequence[Array]) -> Array:
    return np.array([vectors[group].mean(axis=0) for group in groups])


def whitened_reader(
    ubm: Gmm, recordings: Recordings, scale: float = 1.0
) -> Callable[[Array], Whitened]:
    whitener = Whitener(ubm, scale)
    memory, longest = Recycler(), max(1, READ_BYTES // (4 * ubm.means.size))

    def read(positions: Array) -> Whitened:
        counts = np.empty((len(positions), ubm.num_components), np.float32)
        sums = memory.empty(len(positions), *ubm.means.shape)
        for run in runs(len(positions), longest):
            counts[run] = whitener.apply(recordings.read(positions[run]), out=sums[run]).counts
        return Whitened(counts, sums)

    return read


def by_recording(ubm: Gmm, read: Callable[[Array], Whitened], positions: Array) -> Batches:
    return [partial(read, positions[run]) for run in _batch_runs(len(positions), ubm)]


def by_speaker(ubm: Gmm, read: Callable[[Array], Whitened], groups: Sequence[Array]) -> Batches:
    """Batches with one row for each group: the sum of its recordings' statistics."""
    memory = Recycler()

    def pool(speakers: Sequence[Array]) -> Whitened:
        shape = len(speakers), *ubm.means.shape
        pooled = Whitened(np.zeros(shape[:2], np.float32), memory.empty(*shape))
        pooled.sums.fill(0)
        positions, owners = flatten(speakers)
        for run in runs(len(positions), -(-batch_size(ubm) // 4)):
            read(positions[run]).add_to(pooled, owners[run])
        return pooled

    return [partial(pool, groups[run]) for run in _batch_runs(len(groups), ubm)]


def _batch_runs(total: int, ubm: Gmm) -> list[slice]:
    """An even number, so that a second thread has work to the end."""
    count = min(total, 2 * -(-total // (2 * batch_size(ubm))))
    return equal_runs(total, count)


def supported_rank(option: str, asked: int, limits: dict[str, int]) -> int:
    """`asked`, or the least of `limits` (cause -> limit) with a line in the log."""
    cause, limit = min(limits.items(), key=lambda item: item[1])
    if asked > limit:
        log.warning(f"{option} reduced from {asked} to {limit}, which is {cause}")
    return min(asked, limit)
