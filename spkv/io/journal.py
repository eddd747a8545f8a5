"""Finished recordings' features, appended to one file as they come, so that no work is lost.

An entry is found by a digest of all that decides its frames, not by id, so it stays valid when
other lines of the list change. Checksums stand in for syncing: a torn entry is computed again.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from spkv.base.arrays import Array
from spkv.base.errors import UserError

_MAGIC = b"spkv-fj1"
_ENTRY = struct.Struct("<8s16sIIIQ")  # magic, digest, frames, dimension, rate, checksum


class Extracted(NamedTuple):
    frames: Array  # (T, D) float32
    stored_rate: int


class Journal:
    """Any thread may call `find` and `add`."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self._descriptor = path, descriptor
        self._offsets: dict[str, int] = {}
        offset, size = 0, os.fstat(descriptor).st_size
        while len(head := os.pread(descriptor, _ENTRY.size, offset)) == _ENTRY.size:
            magic, digest, count, dimension, _, _ = _ENTRY.unpack(head)
            end = offset + _ENTRY.size + 4 * count * dimension
            if magic != _MAGIC or end > size:
                break
            self._offsets[digest.hex()], offset = offset, end
        os.ftruncate(descriptor, offset)

    def find(self, digest: str) -> Extracted | None:
        if (offset := self._offsets.get(digest)) is None:
            return None
        head = os.pread(self._descriptor, _ENTRY.size, offset)
        _, _, count, dimension, rate, checksum = _ENTRY.unpack(head)
        frames = np.empty((count, dimension), np.float32)
        os.preadv(self._descriptor, [frames.data], offset + _ENTRY.size)
        intact = xxhash.xxh3_64_intdigest(frames.data, rate) == checksum
        return Extracted(frames, rate) if intact else None

    def add(self, digest: str, entry: Extracted) -> None:
        frames, rate = entry
        checksum = xxhash.xxh3_64_intdigest(frames.data, rate)
        head = _ENTRY.pack(_MAGIC, bytes.fromhex(digest), *frames.shape, rate, checksum)
        try:
            # One appending write, so that threads' entries never interleave.
            os.writev(self._descriptor, [head, frames.data])
        except OSError as error:
            raise UserError(f"cannot write {self.path}: {error.strerror}") from None


@contextmanager
def keep_journal(out: Path) -> Iterator[Journal]:
    """The journal beside `out`. It is deleted when the block succeeds, or if it holds nothing."""
    path = out.with_name(out.name + ".checkpoint")
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
    try:
        yield Journal(path, descriptor)
        path.unlink(missing_ok=True)
    finally:
        if not os.fstat(descriptor).st_size:
            path.unlink(missing_ok=True)
        os.close(descriptor)
