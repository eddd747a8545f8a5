"""The loop of every stage that turns one archive into another."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from spkv.base.parallel import parallel_map
from spkv.cli.stage import progress
from spkv.io.archive import Archive, Batch
from spkv.io.archive_writer import write_archive
from spkv.io.lineage import Lineage

Result = TypeVar("Result")


def map_batches(
    work: Callable[[Batch], Result], source: Archive[Batch], batch_bytes: int | None = None
) -> Iterator[tuple[slice, Result]]:
    """Yield (positions, result of `work`) for each batch, computed on threads, in order."""
    slices = source.batch_slices(batch_bytes)
    results = parallel_map(lambda positions: work(source.read(positions)), slices)
    return zip(slices, progress(results, len(slices), source.path.name), strict=True)


def convert_archive(
    work: Callable[[Batch], Any],
    source: Archive[Batch],
    out: Path,
    kind: str,
    key: str,
    lineage: Lineage,
    batch_bytes: int | None = None,
) -> None:
    """Write `work` of each batch under the same ids, and pass on the record of skipped ones."""
    with write_archive(out, kind, key, lineage) as writer:
        writer.skipped.update(source.skipped)
        for positions, result in map_batches(work, source, batch_bytes):
            writer.add(source.ids[positions], result)
