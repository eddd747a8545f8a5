"""Where finished recordings' features are, so that a rerun loses no work.

Each run leaves two files in OUT.checkpoint: RUN.frames, a second name for its unfinished archive,
and RUN.index. An entry is found by a digest of all that decides its frames, not by id, so it stays
valid when other lines of the list change. Checksums stand in for syncing: a torn entry is computed
again.
"""

import os
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import xxhash

from spkv.base.arrays import Array

_ENTRY = struct.Struct("<16sQIIIQ")  # digest, end in RUN.frames, frames, dimension, rate, checksum


class Extracted(NamedTuple):
    frames: Array  # (T, D) float32
    stored_rate: int

    @property
    def checksum(self) -> int:
        return xxhash.xxh3_64_intdigest(self.frames.data, self.stored_rate)


class Journal:
    """Any thread may call `find`."""

    def __init__(self, folder: Path, files: ExitStack) -> None:
        self._folder, self._files = folder, files
        self._earlier: dict[bytes, tuple[Path, bytes]] = {}
        self._copy: IO[bytes] | None = None
        for frames in sorted(folder.glob("run-*.frames"), reverse=True):
            known = len(self._earlier)
            with suppress(FileNotFoundError):
                index = frames.with_suffix(".index").read_bytes()
                for end in range(_ENTRY.size, len(index) + 1, _ENTRY.size):
                    entry = index[end - _ENTRY.size : end]
                    self._earlier.setdefault(entry[:16], (frames, entry))
            if len(self._earlier) == known:  # later runs hold all that this one does
                _remove_run(frames)

    def find(self, digest: str) -> Extracted | None:
        if not (found := self._earlier.get(bytes.fromhex(digest))):
            return None
        _, end, count, dimension, rate, checksum = _ENTRY.unpack(found[1])
        with suppress(FileNotFoundError), found[0].open("rb") as stream:
            if (size := 4 * count * dimension) <= end <= stream.seek(0, os.SEEK_END):
                entry = Extracted(np.empty((count, dimension), np.float32), rate)
                os.preadv(stream.fileno(), [entry.frames.data], end - size)
                return entry if entry.checksum == checksum else None
        return None

    def follow(self, draft: Path) -> None:
        """Start this run, whose frames are being written to `draft`."""
        self._folder.mkdir(exist_ok=True)
        frames = self._folder / f"run-{time.time_ns()}.frames"
        try:
            frames.hardlink_to(draft)
        except OSError:  # some file systems give a file only one name
            self._copy = self._files.enter_context(frames.open("wb", 0))
        self._index = self._files.enter_context(frames.with_suffix(".index").open("wb", 0))

    def add(self, digest: str, entry: Extracted, end: int) -> None:
        """Note frames that the draft holds up to byte `end`."""
        frames, rate = entry
        if self._copy:
            os.pwrite(self._copy.fileno(), frames.data, end - frames.nbytes)
        fields = bytes.fromhex(digest), end, *frames.shape, rate, entry.checksum
        self._index.write(_ENTRY.pack(*fields))


@contextmanager
def keep_journal(out: Path) -> Iterator[Journal]:
    """The journal beside `out`. It is deleted when the block succeeds, or if it holds nothing."""
    folder, succeeded = out.with_name(out.name + ".checkpoint"), False
    try:
        with ExitStack() as files:
            yield Journal(folder, files)
        succeeded = True
    finally:
        for frames in folder.glob("run-*.frames"):
            index = frames.with_suffix(".index")
            if succeeded or not (index.exists() and index.stat().st_size):
                _remove_run(frames)
        with suppress(OSError):
            folder.rmdir()


def _remove_run(frames: Path) -> None:
    frames.with_suffix(".index").unlink(missing_ok=True)
    frames.unlink(missing_ok=True)
