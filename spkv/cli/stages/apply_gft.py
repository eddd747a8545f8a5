from pathlib import Path

import click

from spkv.base.shard import Shard
from spkv.channel.compensation import Transformer
from spkv.channel.model import Gft
from spkv.cli.compensating import compensate_archive, detection_option
from spkv.cli.options import INPUT, OUTPUT, beam_option, shard_option, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.io.archive import FeatureArchive
from spkv.io.keys import require_key
from spkv.io.lineage import Lineage
from spkv.io.models import load_model
from spkv.io.ubm import transformed_key


@stage(example="spkv apply-gft gft.h5 test-feats.h5 test-transformed.h5")
@detection_option
@beam_option
@utts_option
@shard_option
@click.argument("gft", type=INPUT)
@click.argument("feats", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    top_c: int,
    beam: float,
    utts: Path | None,
    shard: Shard,
    gft: Path,
    feats: Path,
    out: Path,
) -> None:
    """Detect each recording's channel and apply that channel's transform.

    The result suits GFT itself as the UBM.
    """
    model, header = load_model(gft, Gft)
    features = FeatureArchive(feats).select_listed(utts).shard(shard)
    require_key(features.header, header)
    compensate_archive(
        Transformer(model, top_c, beam), features, out, transformed_key(header), lineage
    )
