from itertools import islice
from pathlib import Path

import click

from spkv.base.errors import UserError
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
from spkv.io.archive import open_archive
from spkv.io.archive_writer import write_archive
from spkv.io.enrolment import enroll_batches, locate_recordings
from spkv.io.lineage import Lineage
from spkv.io.lists import read_groups
from spkv.io.systems import COSINE, SystemOptions, load_system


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
        for models, rows in enroll_batches(loaded, recordings, positions_of):
            writer.add(models, rows)
