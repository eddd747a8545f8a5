"""Streaming reads of archives that hold one entry per id: features, statistics, vectors, models."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from spkv.base.arrays import Array, first_non_finite
from spkv.base.errors import UserError, examples, quoted
from spkv.base.shard import Shard
from spkv.gmm.model import Statistics
from spkv.io.header import Header, damaged, open_hdf5, read_header
from spkv.io.lists import read_ids, require_some
from spkv.io.rows import row_reader

Batch = TypeVar("Batch")

IDS_AT_ONCE = 4096


class Archive(ABC, Generic[Batch]):
    """An open archive, or a selection from one. Positions count within the selection."""

    KIND: ClassVar[str]
    DATASETS: ClassVar[dict[str, int]]  # name -> number of axes; the last is the largest
    BATCH_BYTES: ClassVar[int]

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file, self.header = open_hdf5(path)
        self.header.require_kind(self.KIND)
        _require_parts(self.header)
        try:
            self.ids: list[str] = _read_ids(self.file["ids"].asstr())
            # Recordings that --skip-bad left out, each with the reason.
            self.skipped: dict[str, str] = dict(self.file["skipped"].asstr()[()].tolist())
            self.datasets = {name: self.file[name] for name in self.DATASETS}
            ragged = "offsets" in self.file
            self._offsets = self.file["offsets"][()] if ragged else np.arange(len(self.ids) + 1)
            self._require_consistent()
            self._readers = {name: row_reader(dataset) for name, dataset in self.datasets.items()}
        except (KeyError, OSError, TypeError, ValueError, AttributeError):
            raise damaged(path) from None
        self._rows = np.arange(len(self.ids))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def position_of(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.ids)}

    @property
    def lengths(self) -> Array:
        """(N,) rows in each entry: frames for features, otherwise 1."""
        return self._offsets[self._rows + 1] - self._offsets[self._rows]

    @property
    def entry_shape(self) -> tuple[int, ...]:
        """The shape of one row: (D,) for features and vectors, (C, D) for statistics."""
        return tuple(list(self.datasets.values())[-1].shape[1:])

    @property
    def entry_bytes(self) -> Array:
        return self.lengths * 4 * np.prod(self.entry_shape)

    @abstractmethod
    def read(self, positions: Array | slice = slice(None)) -> Batch:
        """The entries at `positions`, in that order; by default all of them."""

    def batch_slices(self, batch_bytes: int | None = None) -> list[slice]:
        """Consecutive runs of entries of about `batch_bytes` each."""
        return split_by_size(self.entry_bytes, batch_bytes or self.BATCH_BYTES)

    def batches(self, batch_bytes: int | None = None) -> Iterator[Batch]:
        return map(self.read, self.batch_slices(batch_bytes))

    def take(self, positions: Array | slice) -> Self:
        """A selection that shares this archive's open file."""
        view = copy.copy(self)
        view.__dict__.pop("position_of", None)
        view._rows = self._rows[positions]
        view.ids = [self.ids[position] for position in np.arange(len(self))[positions]]
        return view

    def shard(self, shard: Shard) -> Self:
        """One part of the entries. The first part carries the record of skipped ones."""
        view = self.take(shard.of(len(self)))
        view.skipped = self.skipped if shard.index == 1 else {}
        return view

    def select(self, wanted: Iterable[str], source: Path) -> Self:
        """The entries that the list `source` names, in archive order.

        A list may name more than the archive holds, as a whole corpus's utt2spk does.
        """
        names = dict.fromkeys(wanted)
        require_some(names, source, self.position_of, self.path, self.skipped)
        view = self.take(np.flatnonzero([name in names for name in self.ids]))
        view.skipped = {name: why for name, why in self.skipped.items() if name in names}
        return view

    def select_listed(self, utts: Path | None) -> Self:
        """Apply a stage's --utts."""
        return self if utts is None else self.select(read_ids(utts), utts)

    def require_entries(self) -> Self:
        if not self.ids:
            raise UserError(f"{self.path} holds 0 entries; is it one shard of several?")
        return self

    def require_ids(
        self, ids: Collection[str], role: str, source: object, remedy: str = ""
    ) -> None:
        """Refuse unless each of `ids`, the `role` in the list `source`, is here or was skipped."""
        if missing := [n for n in ids if n not in self.position_of and n not in self.skipped]:
            raise UserError(
                f"{len(missing)} of the {len(ids)} {role} in {source} ({examples(missing)}) are "
                f"missing from the {len(self)} in {self.path} ({examples(self.ids, 1)}){remedy}"
            )

    def labels(self, label_of: Mapping[str, str], source: Path) -> list[str]:
        """Each entry's value in a list such as utt2spk, which must cover every entry."""
        if missing := [name for name in self.ids if name not in label_of]:
            raise UserError(
                f"{len(missing)} of the {len(self)} recordings in {self.path} "
                f"({examples(missing)}) are not among the {len(label_of)} in {source} "
                f"({examples(label_of, 1)}); add them, or choose recordings with --utts"
            )
        return [label_of[name] for name in self.ids]

    def _read_dataset(self, name: str, positions: Array | slice) -> Array:
        """Entries end to end, read in as few contiguous runs as possible."""
        read_rows, rows = self._readers[name], self._rows[positions]
        starts, stops = self._offsets[rows], self._offsets[rows + 1]
        bounds = np.concatenate([[0], np.cumsum(stops - starts)])
        values = np.empty((bounds[-1], *self.datasets[name].shape[1:]), np.float32)
        if not values.size:
            return values
        breaks = [0, *(np.flatnonzero(starts[1:] != stops[:-1]) + 1), len(rows)]
        try:
            for first, end in zip(breaks, breaks[1:], strict=False):  # noqa: RUF007
                read_rows(int(starts[first]), values[bounds[first] : bounds[end]])
        except OSError:
            raise damaged(self.path) from None
        if (bad_row := first_non_finite(values)) is not None:
            position = np.arange(len(self))[positions][
                np.searchsorted(bounds, bad_row, "right") - 1
            ]
            raise UserError(f"{self.path}: {quoted(self.ids[position])} holds NaN or infinity")
        return values

    def _require_consistent(self) -> None:
        shapes_agree = all(
            dataset.ndim == self.DATASETS[name] and len(dataset) == self._offsets[-1]
            for name, dataset in self.datasets.items()
        )
        in_order = self._offsets[0] == 0 and (np.diff(self._offsets) > 0).all()
        if not (shapes_agree and in_order and len(self._offsets) == len(set(self.ids)) + 1):
            raise damaged(self.path)


class FeatureArchive(Archive[list[Array]]):
    KIND = "features"
    DATASETS: ClassVar = {"data": 2}
    BATCH_BYTES = 4 << 20

    def read(self, positions: Array | slice = slice(None)) -> list[Array]:
        """One (T, D) array for each recording."""
        rows = self._rows[positions]
        ends = np.cumsum(self._offsets[rows + 1] - self._offsets[rows])
        return np.split(self._read_dataset("data", positions), ends)[:-1]

    def frame_blocks(self, stride: int = 1) -> Iterator[Array]:
        """Every `stride`th frame of each recording, in (T, D) blocks that ignore their borders."""
        for positions in self.batch_slices(self.BATCH_BYTES * min(stride, 4)):
            if stride == 1:
                yield self._read_dataset("data", positions)
            else:
                yield np.concatenate([frames[::stride] for frames in self.read(positions)])


class StatsArchive(Archive[Statistics]):
    KIND = "statistics"
    DATASETS: ClassVar = {"zeroth": 2, "first": 3}
    BATCH_BYTES = 24 << 20

    def read(self, positions: Array | slice = slice(None)) -> Statistics:
        return Statistics(*(self._read_dataset(name, positions) for name in self.DATASETS))


class VectorArchive(Archive[Array]):
    KIND = "vectors"
    DATASETS: ClassVar = {"data": 2}
    BATCH_BYTES = 1 << 20

    def read(self, positions: Array | slice = slice(None)) -> Array:
        return self._read_dataset("data", positions)


class ModelArchive(VectorArchive):
    """Enrolled speakers, one row each, in the form that their system defines."""

    KIND = "models"


ARCHIVE_TYPES: dict[str, type[Archive[Any]]] = {
    archive_type.KIND: archive_type
    for archive_type in (FeatureArchive, StatsArchive, VectorArchive, ModelArchive)
}


def open_archive(path: Path, *kinds: str) -> Archive[Any]:
    """Open an archive of one of `kinds`; by default, of any kind."""
    header = read_header(path)
    header.require_kind(*(kinds or ARCHIVE_TYPES))
    return ARCHIVE_TYPES[header.kind](path)


def _read_ids(stored: Any) -> list[str]:
    """A few at a time, since each is held three times over while it is converted."""
    starts = range(0, len(stored), IDS_AT_ONCE)
    return [name for start in starts for name in stored[start : start + IDS_AT_ONCE]]


def _require_parts(merged: Header) -> None:
    """HDF5 reads zeros in place of a merged archive's missing part, so look first."""
    for relative, digest in merged.notes.get("parts", {}).items():
        part = merged.path.resolve().parent / relative
        if not part.exists() or (header := read_header(part)).digest != digest:
            state = "has changed since the merge" if part.exists() else "is missing"
            raise UserError(f"{merged.path} refers to {part}, which {state}; merge again")
        _require_parts(header)  # a corpus in a merge may itself be a merge of shards


def split_by_size(sizes: Array, limit: float) -> list[slice]:
    """Cut a sequence into consecutive runs that pass `limit` by at most one item."""
    run_of_item = (np.cumsum(sizes) - sizes) // limit
    starts = np.flatnonzero(np.diff(run_of_item, prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(sizes)]))
