from pathlib import Path

import click

from spkv.base.shard import Shard
from spkv.cli.options import INPUT, OUTPUT, beam_option, shard_option, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.streaming import convert_archive
from spkv.gmm.kernel import Kernel
from spkv.io.archive import FeatureArchive
from spkv.io.lineage import Lineage
from spkv.io.ubm import load_ubm


@stage(example="spkv compute-stats ubm.h5 train-feats.h5 train-stats.h5")
@beam_option
@utts_option
@shard_option
@click.argument("ubm", type=INPUT)
@click.argument("feats", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    beam: float,
    utts: Path | None,
    shard: Shard,
    ubm: Path,
    feats: Path,
    out: Path,
) -> None:
    """Compute each recording's zeroth- and first-order statistics."""
    background = load_ubm(ubm)
    features = FeatureArchive(feats).select_listed(utts).shard(shard)
    background.require_features(features.header)
    key = background.stats_key(features.header.key)
    kernel = Kernel(background.gmm, beam)
    convert_archive(kernel.statistics, features, out, "statistics", key, lineage)
