"""Streaming writes of archives, and merging them by reference."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xxhash

from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples, quoted
from spkv.gmm.model import Statistics
from spkv.io.archive import ARCHIVE_TYPES, Archive, first_non_finite
from spkv.io.header import Header, create_hdf5
from spkv.io.keys import require_key
from spkv.io.lineage import Lineage, digest_json

CHUNK_BYTES = 1 << 18


class ArchiveWriter:
    """Takes batches in the form in which `Archive.read` gives them."""

    def __init__(self, file: h5py.File, path: Path, kind: str) -> None:
        self.ids: list[str] = []
        self.skipped: dict[str, str] = {}  # id -> reason
        self.notes: dict[str, Any] = {}
        self._file, self._path, self._kind = file, path, kind
        self._lengths: list[int] = []
        self._digests = {name: xxhash.xxh3_128() for name in ARCHIVE_TYPES[kind].DATASETS}

    def add(self, ids: Sequence[str], batch: Sequence[Array] | Statistics | Array) -> None:
        if len(ids) != len(batch):
            raise ValueError(f"{len(ids)} ids for {len(batch)} entries")
        if not len(ids):
            return
        lengths = [1] * len(ids)
        if isinstance(batch, Statistics):
            columns = {"zeroth": batch.zeroth, "first": batch.first}
        elif self._kind == "features":
            lengths = [len(frames) for frames in batch]
            columns = {"data": batch[0] if len(batch) == 1 else np.concatenate(batch)}
        else:
            columns = {"data": np.asarray(batch)}
        for name, column in columns.items():
            with np.errstate(over="ignore"):
                values = np.ascontiguousarray(column, np.float32)
            if (bad_row := first_non_finite(values)) is not None:
                culprit = ids[int(np.searchsorted(np.cumsum(lengths), bad_row, "right"))]
                raise UserError(
                    f"{quoted(culprit)} gives NaN or infinity; {self._path} not written"
                )
            self._append(name, values)
        self.ids += ids
        self._lengths += lengths

    def _append(self, name: str, values: Array) -> None:
        if name not in self._file:
            row = values.shape[1:]
            chunk = (max(1, CHUNK_BYTES // values[0].nbytes), *row)
            self._file.create_dataset(
                name, (0, *row), np.float32, maxshape=(None, *row), chunks=chunk, fill_time="never"
            )
        dataset = self._file[name]
        dataset.resize(len(dataset) + len(values), axis=0)
        dataset[-len(values) :] = values
        self._digests[name].update(values.data)

    def finish(self, key: str, lineage: Lineage) -> None:
        for name, num_axes in ARCHIVE_TYPES[self._kind].DATASETS.items():
            if name not in self._file:  # a shard can be empty
                self._file[name] = np.empty((0,) * num_axes, np.float32)
        _write_index(self._file, self._kind, self.ids, self._lengths, self.skipped)
        content = [digest.hexdigest() for digest in self._digests.values()]
        digest = digest_json([content, self.ids, self._lengths, self.skipped])
        header = Header(self._path, self._kind, key, digest, lineage, self.notes)
        self._file.attrs.update(header.to_attributes())


@contextmanager
def write_archive(path: Path, kind: str, key: str, lineage: Lineage) -> Iterator[ArchiveWriter]:
    """Yield a writer. The archive appears under `path` only if the block succeeds."""
    with create_hdf5(path, kind) as file:
        writer = ArchiveWriter(file, path, kind)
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
