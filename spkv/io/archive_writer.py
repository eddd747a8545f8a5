"""Streaming writes of archives, and merging them by reference."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import h5py
import numpy as np
import xxhash

from spkv.base.arrays import Array, first_non_finite
from spkv.base.errors import UserError, examples, quoted
from spkv.gmm.model import Statistics
from spkv.io.archive import ARCHIVE_TYPES, Archive
from spkv.io.header import Header, create_hdf5, draft_of_hdf5, edit_hdf5
from spkv.io.keys import require_key
from spkv.io.lineage import Lineage, digest_json

DATA_START = 4096  # bytes; room for the start of HDF5's own records
COPY_BYTES = 1 << 20


class _Rows:
    """A dataset's rows as plain bytes, from the stream's present position on."""

    def __init__(self, stream: IO[bytes], num_axes: int) -> None:
        self.stream, self.start = stream, stream.tell()
        self.shape = (0,) * num_axes
        self.digest = xxhash.xxh3_128()

    def append(self, values: Array) -> None:
        if self.shape[0] and values.shape[1:] != self.shape[1:]:
            raise ValueError(f"rows of shape {values.shape[1:]} after those of {self.shape[1:]}")
        self.stream.write(values.data)
        self.digest.update(values.data)
        self.shape = (self.shape[0] + len(values), *values.shape[1:])

    def adopt(self, file: h5py.File, name: str) -> None:
        """Make a dataset of the bytes where they lie, in a file that has nothing else so large."""
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        dataset = file.create_dataset(name, self.shape, np.float32, dcpl=layout, fill_time="never")
        if dataset.id.get_offset() != self.start:
            raise RuntimeError(f"HDF5 put {name} at byte {dataset.id.get_offset()}")

    def copy(self, file: h5py.File, name: str) -> None:
        dataset = file.create_dataset(name, self.shape, np.float32, fill_time="never")
        row_bytes = 4 * math.prod(self.shape[1:])
        step = 1 + COPY_BYTES // max(row_bytes, 1)
        self.stream.seek(self.start)
        for first in range(0, self.shape[0], step):
            count = min(step, self.shape[0] - first)
            values = np.frombuffer(self.stream.read(count * row_bytes), np.float32)
            dataset[first : first + count] = values.reshape(count, *self.shape[1:])


class ArchiveWriter:
    """Takes batches in the form in which `Archive.read` gives them.

    The largest dataset is appended to `draft` as plain bytes, and HDF5 describes it only at the
    end. That needs no index of chunks in memory, and what is written outlasts a kill.
    """

    def __init__(self, draft: Path, path: Path, kind: str, streams: ExitStack) -> None:
        self.ids: list[str] = []
        self.skipped: dict[str, str] = {}  # id -> reason
        self.notes: dict[str, Any] = {}
        self.draft, self._path, self._kind = draft, path, kind
        self._lengths: list[int] = []
        with edit_hdf5(draft, "w"):
            pass
        self._stream = streams.enter_context(draft.open("r+b"))
        self._stream.seek(DATA_START)
        *smaller, (largest, num_axes) = ARCHIVE_TYPES[kind].DATASETS.items()
        self._rows = {
            name: _Rows(streams.enter_context(TemporaryFile(dir=draft.parent)), axes)  # noqa: SIM115
            for name, axes in smaller
        } | {largest: _Rows(self._stream, num_axes)}

    def add(self, ids: Sequence[str], batch: Sequence[Array] | Statistics | Array) -> None:
        if len(ids) != len(batch):
            raise ValueError(f"{len(ids)} ids for {len(batch)} entries")
        if not len(ids):
            return
        lengths = [1] * len(ids)
        if isinstance(batch, Statistics):
            self._append("zeroth", batch.zeroth, ids)
            self._append("first", batch.first, ids)
        elif self._kind == "features":
            lengths = [len(frames) for frames in batch]
            for name, frames in zip(ids, batch, strict=True):
                self._append("data", frames, [name])
        else:
            self._append("data", np.asarray(batch), ids)
        self.ids += ids
        self._lengths += lengths

    def flush(self) -> int:
        """Hand all rows so far to the system, and return where in `draft` they end."""
        self._stream.flush()
        return self._stream.tell()

    def _append(self, name: str, rows: Array, owners: Sequence[str]) -> None:
        """`owners` has an id for each row, or one for all."""
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(rows, np.float32)
        if (bad_row := first_non_finite(values)) is not None:
            culprit = owners[bad_row % len(owners)]
            raise UserError(f"{quoted(culprit)} gives NaN or infinity; {self._path} not written")
        self._rows[name].append(values)

    def finish(self, key: str, lineage: Lineage) -> None:
        content = [rows.digest.hexdigest() for rows in self._rows.values()]
        digest = digest_json([content, self.ids, self._lengths, self.skipped])
        header = Header(self._path, self._kind, key, digest, lineage, self.notes)
        is_large = self.flush() >= 2 * DATA_START
        alignment = {"alignment_threshold": DATA_START, "alignment_interval": DATA_START}
        with edit_hdf5(self.draft, "r+", **alignment) as file:
            for name, rows in reversed(self._rows.items()):
                rows.adopt(file, name) if is_large and rows.start else rows.copy(file, name)
            _write_index(file, self._kind, self.ids, self._lengths, self.skipped)
            file.attrs.update(header.to_attributes())


@contextmanager
def write_archive(path: Path, kind: str, key: str, lineage: Lineage) -> Iterator[ArchiveWriter]:
    """Yield a writer. The archive appears under `path` only if the block succeeds."""
    with draft_of_hdf5(path, kind) as draft, ExitStack() as streams:
        writer = ArchiveWriter(draft, path, kind, streams)
        yield writer
        writer.finish(key, lineage)


def merge_archives(parts: Sequence[Archive[Any]], path: Path, lineage: Lineage) -> None:
    """Write a small file whose virtual datasets read the parts in place."""
    first = parts[0].header
    for part in parts:
        part.header.require_kind(first.kind)
        require_key(part.header, first)
    parts = [parts[index] for index in order_shards([part.header for part in parts])]
    folder = path.resolve().parent
    sources = {os.path.relpath(part.path.resolve(), folder): part for part in parts}
    with create_hdf5(path, first.kind) as file:
        ids = [name for part in parts for name in part.ids]
        lengths = np.concatenate([part.lengths for part in parts]).tolist()
        skipped = {name: why for part in parts for name, why in part.skipped.items()}
        for mended in skipped.keys() & set(ids):  # by another part
            del skipped[mended]
        _write_index(file, first.kind, ids, lengths, skipped)
        for name in parts[0].DATASETS:
            file.create_virtual_dataset(name, _virtual_layout(sources, name))
        digests = {relative: part.header.digest for relative, part in sources.items()}
        notes = {**first.notes, "parts": digests}
        digest = digest_json(list(digests.values()))
        header = Header(path, first.kind, first.key, digest, lineage, notes)
        file.attrs.update(header.to_attributes())


def order_shards(headers: Sequence[Header]) -> list[int]:
    """The order in which to join files: whole ones as given, or all shards of one run by number."""
    sharded = next((header for header in headers if header.lineage.shard.count > 1), None)
    if sharded is None:
        return list(range(len(headers)))
    run, count = sharded.lineage.fingerprint, sharded.lineage.shard.count
    position_of: dict[int, int] = {}
    for position, header in enumerate(headers):
        shard = header.lineage.shard
        if (header.lineage.fingerprint, shard.count) != (run, count):
            raise UserError(
                f"{header.path} (shard {shard}) and {sharded.path} (shard {sharded.lineage.shard}) "
                "come from different runs; merge the shards of one run at a time"
            )
        if position_of.setdefault(shard.index, position) != position:
            earlier = headers[position_of[shard.index]].path
            raise UserError(f"shard {shard} is repeated: {earlier} and {header.path}")
    if missing := [f"{i}/{count}" for i in range(1, count + 1) if i not in position_of]:
        raise UserError(
            f"{len(missing)} of the {count} shards beside {sharded.path} are missing: "
            f"{examples(missing)}"
        )
    return [position_of[index] for index in range(1, count + 1)]


def _virtual_layout(sources: Mapping[str, Archive[Any]], name: str) -> h5py.VirtualLayout:
    shapes = {relative: part.datasets[name].shape for relative, part in sources.items() if part.ids}
    if not shapes:
        raise UserError(f"nothing to merge: {examples(sources)} hold no entries")
    if len(row_shapes := {shape[1:] for shape in shapes.values()}) > 1:
        raise UserError(f"{examples(shapes)} differ in shape: {sorted(row_shapes)}")
    total = sum(shape[0] for shape in shapes.values())
    layout = h5py.VirtualLayout((total, *row_shapes.pop()), np.float32)
    start = 0
    for relative, shape in shapes.items():
        literal = relative.replace("%", "%%")  # HDF5 reads source names as printf patterns
        layout[start : start + shape[0]] = h5py.VirtualSource(literal, name, shape)
        start += shape[0]
    return layout


def _write_index(
    file: h5py.File, kind: str, ids: list[str], lengths: list[int], skipped: dict[str, str]
) -> None:
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise UserError(f"{len(repeated)} ids occur more than once: {examples(repeated)}")
    file["ids"] = np.array(ids, h5py.string_dtype())
    file["skipped"] = np.array(list(skipped.items()), h5py.string_dtype()).reshape(-1, 2)
    if kind == "features":
        file["offsets"] = np.cumsum([0, *lengths], dtype=np.int64)
