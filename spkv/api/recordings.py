"""Features, statistics or vectors with their ids and their compatibility key."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples
from spkv.gmm.model import Statistics
from spkv.io.archive import ARCHIVE_TYPES, Archive, split_by_size
from spkv.io.archive_writer import write_archive
from spkv.io.exchange.checks import checked_batches, imported_key
from spkv.io.header import Header
from spkv.io.lineage import Lineage


class Recordings(Mapping[str, Any]):
    """A read-only mapping from id to (T, D) features, a (D,) vector, or (zeroth, first)."""

    def __init__(
        self, header: Header, ids: list[str], sizes: Array, read: Callable[[Array], Any]
    ) -> None:
        self.header, self.ids, self.sizes, self.read = header, ids, sizes, read
        self._position_of = {name: position for position, name in enumerate(ids)}

    @classmethod
    def of_archive(cls, archive: Archive[Any]) -> "Recordings":
        return cls(archive.header, archive.ids, archive.entry_bytes, archive.read)

    @classmethod
    def of_batches(
        cls, kind: str, key: str, ids: list[str], batches: Sequence[Any], **notes: Any
    ) -> "Recordings":
        """`batches` are in the form that an archive of `kind` gives."""
        header = Header(Path(f"<{kind} in memory>"), kind, key, "", Lineage("python"), notes)
        if kind == "features":
            frames = [entry for batch in batches for entry in batch]
            sizes = np.array([entry.nbytes for entry in frames])
            return cls(header, ids, sizes, lambda positions: [frames[p] for p in positions])
        if kind == "vectors":
            rows = np.concatenate(batches, dtype=np.float32)
            return cls(header, ids, np.full(len(ids), rows[0].nbytes), rows.__getitem__)
        zeroth = np.concatenate([batch.zeroth for batch in batches])
        first = np.concatenate([batch.first for batch in batches])
        sizes = np.full(len(ids), first[0].nbytes)
        return cls(header, ids, sizes, lambda rows: Statistics(zeroth[rows], first[rows]))

    @property
    def kind(self) -> str:
        return self.header.kind

    @property
    def key(self) -> str:
        return self.header.key

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, name: object) -> bool:
        return name in self._position_of

    def __getitem__(self, name: str) -> Any:
        batch = self.read(np.array([self._position_of[name]]))
        return (batch.zeroth[0], batch.first[0]) if isinstance(batch, Statistics) else batch[0]

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self)} recordings, key {self.key}>"

    def select(self, ids: Iterable[str]) -> "Recordings":
        """These recordings, in this order."""
        names = list(dict.fromkeys(ids))
        chosen = self.positions(names)
        return Recordings(self.header, names, self.sizes[chosen], lambda p: self.read(chosen[p]))

    def save(self, path: str | Path) -> None:
        """Write an archive that the stages read."""
        lineage = Lineage("python", history=(*self.header.lineage.history, "Recordings.save"))
        notes = dict(self.header.notes)
        parts = [self.header.path.resolve().parent / part for part in notes.pop("parts", ())]
        if Path(path).resolve() in (part.resolve() for part in parts):
            raise UserError(f"{self.header.path} refers to {path}; name another file")
        with write_archive(Path(path), self.kind, self.key, lineage) as writer:
            writer.notes.update(notes)
            for positions in self.batches():
                writer.add([self.ids[p] for p in positions], self.read(positions))

    def positions(self, ids: Sequence[str]) -> Array:
        if missing := [name for name in ids if name not in self]:
            raise UserError(
                f"{len(missing)} ids ({examples(missing)}) are not among the {len(self)} in "
                f"{self.header.path} ({examples(self.ids, 1)})"
            )
        if not ids:
            raise UserError(f"no recordings of {self.header.path} are named; expected at least one")
        return np.array([self._position_of[name] for name in ids])

    @property
    def batch_bytes(self) -> int:
        return ARCHIVE_TYPES[self.kind].BATCH_BYTES

    def batches(self) -> list[Array]:
        everything = np.arange(len(self))
        return [everything[run] for run in split_by_size(self.sizes, self.batch_bytes)]


def as_vectors(vectors: Mapping[str, ArrayLike], name: str = "imported") -> Recordings:
    """Another extractor's embeddings, under the key that `spkv copy --name NAME` gives them."""
    bad: dict[str, str] = {}
    entries = ((str(key), np.asarray(vector)) for key, vector in vectors.items())
    rows = [row for _, batch in checked_batches(entries, "as_vectors", bad) for row in batch]
    if bad or not rows or max(map(len, rows)) > 1:
        raise UserError(f"as_vectors: expected one finite vector for each id {examples(bad)}")
    key = imported_key(name, rows[0].shape[1])
    return Recordings.of_batches("vectors", key, list(map(str, vectors)), rows)
