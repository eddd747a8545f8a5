"""Runs of recordings that repay handing them to another process."""

from collections.abc import Collection, Iterable, Iterator

from spkv.io.wav_scp import AudioSource

MOST_BYTES, MOST_FILES = 1 << 20, 16
MOST_SECONDS = 300  # of one file's segments
LONG_BYTES = 2 << 20  # a few minutes


def are_long(sources: Collection[AudioSource]) -> bool:
    """Whether all are whole files, and most of their bytes lie in long ones."""
    if any(source.is_command or source.end is not None for source in sources):
        return False
    sizes = [source.stored_bytes() for source in sources]
    return 2 * sum(size for size in sizes if size > LONG_BYTES) > sum(sizes)


def batch_sources(sources: Iterable[AudioSource]) -> Iterator[list[AudioSource]]:
    """A file's two sides, or a stretch of its segments, stay together to share its decoding.
    A command may take any time, so no other recording waits for it."""
    batch: list[AudioSource] = []
    by_size = by_time = 0.0  # how full the batch is, from 0 to 1
    for source in sources:
        if batch and source.location == batch[-1].location:
            is_full = by_time >= 1
        else:
            is_full, by_time = by_size >= 1 or source.is_command, 0
        if batch and is_full:
            yield batch
            batch, by_size, by_time = [], 0, 0
        batch.append(source)
        by_size += max(source.stored_bytes() / MOST_BYTES, 1 / MOST_FILES, source.is_command)
        by_time += 1 / 2 if source.end is None else (source.end - source.start) / MOST_SECONDS
    if batch:
        yield batch
