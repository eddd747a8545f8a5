import logging
from pathlib import Path

import click

from spkv.base.memory import require_memory
from spkv.channel.model import ChannelGmms
from spkv.cli.options import INPUT, OUTPUT, POSITIVE, beam_option, utts_option
from spkv.cli.stage import pass_lineage, progress, stage
from spkv.gmm import em
from spkv.io.archive import FeatureArchive
from spkv.io.channels import split_by_channel
from spkv.io.lineage import Lineage
from spkv.io.models import save_model
from spkv.io.ubm import load_ubm

log = logging.getLogger(__name__)


@stage(example="spkv adapt-cd-gmm ubm.h5 train-feats.h5 data/train/utt2channel cd-gmms.h5")
@click.option("--relevance", type=POSITIVE, default=16.0, help="Relevance factor of MAP.")
@beam_option
@utts_option
@click.argument("ubm", type=INPUT)
@click.argument("feats", type=INPUT)
@click.argument("utt2channel", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    relevance: float,
    beam: float,
    utts: Path | None,
    ubm: Path,
    feats: Path,
    utt2channel: Path,
    out: Path,
) -> None:
    """Adapt the UBM's weights, means and variances to each channel.

    Recordings whose channel is 'unknown' are left out.
    """
    root, features = load_ubm(ubm), FeatureArchive(feats).select_listed(utts)
    root.require_features(features.header)
    channels = split_by_channel(features, utt2channel)
    needed = 10 * root.gmm.means.nbytes * len(channels)  # with the tables that detection builds
    require_memory(needed, f"{len(channels)} channel GMMs", f"check the labels in {utt2channel}")
    gmms = []
    for name, recordings in progress(channels.items(), len(channels), "channels"):
        log.info(f"{name}: {len(recordings)} recordings, {recordings.lengths.sum()} frames")
        sums = em.accumulate(root.gmm, recordings.frame_blocks(), beam)
        gmms.append(em.map_adapt(root.gmm, sums, relevance))
    save_model(
        out, ChannelGmms(root.gmm, tuple(channels), tuple(gmms)), features.header.key, lineage
    )
