from pathlib import Path

import click

from spkv.base.shard import Shard
from spkv.channel.compensation import FeatureMapper
from spkv.channel.model import ChannelGmms
from spkv.cli.compensating import compensate_archive, detection_option
from spkv.cli.options import INPUT, OUTPUT, beam_option, shard_option, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.io.archive import FeatureArchive
from spkv.io.keys import require_key
from spkv.io.lineage import Lineage
from spkv.io.models import load_model
from spkv.io.ubm import mapped_key


@stage(example="spkv apply-feature-map cd-gmms.h5 test-feats.h5 test-mapped.h5")
@detection_option
@beam_option
@utts_option
@shard_option
@click.argument("cd_gmms", type=INPUT)
@click.argument("feats", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    top_c: int,
    beam: float,
    utts: Path | None,
    shard: Shard,
    cd_gmms: Path,
    feats: Path,
    out: Path,
) -> None:
    """Reynolds's feature mapping: detect each recording's channel, and map each frame from its
    best component in that channel's GMM onto the same component of the root.

    The result suits the UBM that CD_GMMS were adapted from.
    """
    channels, header = load_model(cd_gmms, ChannelGmms)
    features = FeatureArchive(feats).select_listed(utts).shard(shard)
    require_key(features.header, header)
    key = mapped_key(header.key, channels.root)
    compensate_archive(FeatureMapper(channels, top_c, beam), features, out, key, lineage)
