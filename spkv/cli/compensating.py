"""What `apply-feature-map` and `apply-gft` share."""

import logging
from collections import Counter
from pathlib import Path

import click

from spkv.channel.compensation import DETECTION_TOP_C, Compensator
from spkv.cli.options import COUNT
from spkv.cli.streaming import map_batches
from spkv.io.archive import FeatureArchive
from spkv.io.archive_writer import write_archive
from spkv.io.lineage import Lineage

log = logging.getLogger(__name__)

detection_option = click.option(
    "--top-c",
    type=COUNT,
    default=DETECTION_TOP_C,
    help="Components of each frame that channel detection scores; the GMMs' size is exact.",
)


def compensate_archive(
    compensator: Compensator, features: FeatureArchive, out: Path, key: str, lineage: Lineage
) -> None:
    counts: Counter[str] = Counter()
    with write_archive(out, "features", key, lineage) as writer:
        writer.skipped.update(features.skipped)
        for positions, (detected, frames) in map_batches(compensator.compensate, features):
            counts.update(compensator.channels.names[channel] for channel in detected)
            writer.add(features.ids[positions], frames)
    log.info("detected " + ", ".join(f"{name}: {count}" for name, count in counts.most_common()))
