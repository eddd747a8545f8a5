import logging
from pathlib import Path

import click
import numpy as np

from spkv.channel.clustering import cluster, describe
from spkv.cli.options import COUNT, INPUT, OUTPUT, seed_option, utts_option
from spkv.cli.stage import stage
from spkv.cli.streaming import map_batches
from spkv.gmm import em
from spkv.gmm.kernel import Kernel
from spkv.io.archive import FeatureArchive
from spkv.io.header import refuse_other_content
from spkv.io.lists import read_map, write_rows

log = logging.getLogger(__name__)

NUM_COMPONENTS = 32
SAMPLE_FRAMES = 50_000
FEWEST_RECORDINGS = 5  # for each channel, on average


@stage(example="spkv cluster-channels --utt2spk data/train/utt2spk train-feats.h5 utt2channel")
@click.option("--num-channels", type=COUNT, default=12, help="Fewer where recordings are few.")
@click.option("--utt2spk", type=INPUT, help="Who speaks; keeps clusters from following voices.")
@seed_option
@utts_option
@click.argument("feats", type=INPUT)
@click.argument("out", type=OUTPUT)
def command(
    num_channels: int, utt2spk: Path | None, seed: int, utts: Path | None, feats: Path, out: Path
) -> None:
    """Cluster recordings into channels, and write an utt2channel for feature mapping and GFT."""
    refuse_other_content(out, "a list of clusters", r"\S+ cluster\d+")
    features = FeatureArchive(feats).select_listed(utts).require_entries()
    speakers = None
    if utt2spk:
        names = features.labels(read_map(utt2spk, "recording speaker"), utt2spk)
        speakers = np.unique(names, return_inverse=True)[1]
    rng = np.random.default_rng(seed)
    sample = em.sample_frames(features.frame_blocks(), SAMPLE_FRAMES / features.lengths.sum(), rng)
    kernel = Kernel(em.initialise(sample, NUM_COMPONENTS, 8, rng))
    batches = map_batches(lambda batch: [describe(kernel, frames) for frames in batch], features)
    descriptions = np.array([row for _, rows in batches for row in rows])
    count = max(1, min(num_channels, len(features) // FEWEST_RECORDINGS))
    labels = cluster(descriptions, speakers, count, seed)
    log.info(f"{labels.max() + 1} channels of {np.bincount(labels).tolist()} recordings")
    write_rows(out, zip(features.ids, (f"cluster{n + 1:02}" for n in labels), strict=True))
