from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import click
import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.parallel import parallel_map
from spkv.base.shard import Shard
from spkv.cli.options import (
    INPUT,
    OUTPUT,
    POSITIVE,
    InputPath,
    beam_option,
    shard_option,
    utts_option,
)
from spkv.cli.stage import pass_lineage, stage
from spkv.io.archive import Archive, FeatureArchive, VectorArchive, open_archive
from spkv.io.archive_writer import write_archive
from spkv.io.enrolment import enroll_batches, locate_recordings
from spkv.io.lineage import Lineage
from spkv.io.lists import read_groups
from spkv.io.systems import COSINE, SystemOptions, load_system
from spkv.scoring.system import System

LARGEST_READ = 64 << 20  # bytes of one model's recordings


@stage(example="spkv enroll ubm.h5 enroll-feats.h5 models.h5")
@click.option("--spk2utt", type=INPUT, help="Lines of 'model recording...'.")
@click.option(
    "--relevance",
    type=POSITIVE,
    default=SystemOptions.relevance,
    help="Relevance factor of MAP adaptation, for a UBM.",
)
@beam_option
@utts_option
@shard_option
@click.argument("system", type=InputPath(words=(COSINE,)))
@click.argument("archive", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    spk2utt: Path | None,
    relevance: float,
    beam: float,
    utts: Path | None,
    shard: Shard,
    system: Path | str,
    archive: Path,
    out: Path,
) -> None:
    """Make one speaker model for each recording, or for each line of --spk2utt.

    SYSTEM is a UBM, GFT, JFA, Fishervoice, SVM or PLDA file, or the word 'cosine'. ARCHIVE is what
    that system reads: features, statistics or vectors.
    """
    if spk2utt and utts:
        raise UserError("--spk2utt already chooses the recordings; leave out --utts")
    recordings = open_archive(archive, "features", "statistics", "vectors").select_listed(utts)
    loaded, key = load_system(
        system, recordings.header, SystemOptions(relevance=relevance, beam=beam)
    )
    each_alone = {name: [name] for name in [*recordings.ids, *recordings.skipped]}
    recordings_of = read_groups(spk2utt) if spk2utt else each_alone
    share = shard.of(len(recordings_of))
    recordings_of = dict(islice(recordings_of.items(), share.start, share.stop))
    positions_of, skipped = locate_recordings(recordings, recordings_of, spk2utt)
    with write_archive(out, "models", key, lineage) as writer:
        writer.skipped.update(skipped)
        for models, rows in _enroll(loaded, recordings, positions_of):
            writer.add(models, rows)


def _enroll(
    system: System, archive: Archive[Any], positions_of: dict[str, Array]
) -> Iterator[tuple[list[str], Array]]:
    """As `enroll_batches`, but a model with much data leaves it on disk for the system to read."""
    entry_bytes = archive.entry_bytes

    def is_large(model: str) -> bool:
        too_much = entry_bytes[positions_of[model]].sum() > LARGEST_READ
        return too_much and not isinstance(archive, VectorArchive)

    def enroll_from_disk(model: str) -> tuple[list[str], Array]:
        own = archive.take(positions_of[model])
        unread = _UnreadFeatures(own) if isinstance(own, FeatureArchive) else own
        return [model], system.enroll(unread, [np.arange(len(own))])

    for large, models in groupby(positions_of, is_large):
        if large:
            yield from parallel_map(enroll_from_disk, models)
        else:
            yield from enroll_batches(system, archive, {m: positions_of[m] for m in models})


@dataclass(frozen=True)
class _UnreadFeatures:
    archive: FeatureArchive

    def __len__(self) -> int:
        return len(self.archive)

    def __getitem__(self, position: int) -> Array:
        return self.archive.read(np.array([position]))[0]
