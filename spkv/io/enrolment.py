"""Enrol the recordings of an archive, a batch of models at a time."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import examples
from spkv.base.parallel import parallel_map
from spkv.io.archive import Archive, split_by_size
from spkv.scoring.system import System

log = logging.getLogger(__name__)


def locate_recordings(
    archive: Archive[Any], recordings_of: Mapping[str, Sequence[str]], source: object
) -> tuple[dict[str, Array], dict[str, str]]:
    """Each model's positions in `archive`, and the reason for each model that has none left."""
    named = dict.fromkeys(name for names in recordings_of.values() for name in names)
    archive.require_ids(named, "recordings", source)
    located, skipped = {}, {}
    for model, names in recordings_of.items():
        if positions := [archive.position_of[n] for n in names if n in archive.position_of]:
            located[model] = np.array(positions)
        else:
            skipped[model] = archive.skipped[names[0]]
    if left_out := [name for name in named if name in archive.skipped]:
        log.warning(f"enrolling without {len(left_out)} skipped recordings: {examples(left_out)}")
    return located, skipped


def enroll_batches(
    system: System, archive: Archive[Any], positions_of: Mapping[str, Array]
) -> Iterator[tuple[list[str], Array]]:
    """Yield (model ids, models) in order."""
    models, entry_bytes = list(positions_of), archive.entry_bytes
    sizes = np.array([entry_bytes[positions].sum() for positions in positions_of.values()])

    def enroll(batch: slice) -> tuple[list[str], Array]:
        groups = [positions_of[model] for model in models[batch]]
        needed = np.unique(np.concatenate(groups))
        within_batch = [np.searchsorted(needed, group) for group in groups]
        return models[batch], system.enroll(archive.read(needed), within_batch)

    return parallel_map(enroll, split_by_size(sizes, archive.BATCH_BYTES))
