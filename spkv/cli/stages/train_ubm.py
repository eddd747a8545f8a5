from pathlib import Path

import click
import numpy as np

from spkv.base.memory import require_memory
from spkv.base.parallel import thread_count
from spkv.base.shard import Shard
from spkv.cli.options import (
    COUNT_OR_ZERO,
    INPUT,
    OUTPUT,
    Number,
    beam_option,
    seed_option,
    utts_option,
)
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.training import Trainer, train, training_options
from spkv.gmm import em
from spkv.gmm.defaults import MOST_COMPONENTS, VARIANCE_FLOOR
from spkv.gmm.kernel import GmmSums
from spkv.gmm.model import Gmm
from spkv.io.archive import FeatureArchive
from spkv.io.lineage import Lineage
from spkv.io.ubm import load_ubm

SAMPLE_FRAMES_PER_COMPONENT = 600


@stage(example="spkv train-ubm --num-gauss 512 train-feats.h5 ubm.h5")
@click.option(
    "--num-gauss", type=click.IntRange(1, MOST_COMPONENTS), default=512, help="Components."
)
@click.option("--num-iters", type=COUNT_OR_ZERO, default=5, help="EM passes over the data.")
@click.option(
    "--init-iters", type=COUNT_OR_ZERO, default=8, help="Earlier iterations, on random samples."
)
@click.option("--init", type=INPUT, help="Start from this GMM, and keep its size.")
@click.option(
    "--frames-per-gauss",
    type=COUNT_OR_ZERO,
    default=0,
    help="Thin the data evenly to no fewer than this many frames a component; 0 uses all.",
)
@click.option(
    "--variance-floor",
    type=Number(1e-5, 1),
    default=VARIANCE_FLOOR,
    help="As a share of the global variance.",
)
@beam_option
@seed_option
@utts_option
@training_options
@click.argument("feats", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    num_gauss: int,
    num_iters: int,
    init_iters: int,
    init: Path | None,
    frames_per_gauss: int,
    variance_floor: float,
    beam: float,
    seed: int,
    utts: Path | None,
    accumulate: Shard | None,
    update: bool,
    feats: Path,
    out: Path,
) -> None:
    """Train a diagonal GMM by EM.

    The mixture grows by splitting on small random samples, so only the last few iterations read
    all the data.
    """
    features = FeatureArchive(feats).select_listed(utts).require_entries()
    if initial := init and load_ubm(init):
        initial.require_features(features.header)
        num_gauss = initial.gmm.num_components
    num_frames = int(features.lengths.sum())
    stride = max(1, num_frames // (frames_per_gauss * num_gauss)) if frames_per_gauss else 1
    sample_size = min(num_frames, SAMPLE_FRAMES_PER_COMPONENT * max(num_gauss, 32))
    floats = features.entry_shape[0] * (4 * sample_size + 40 * num_gauss * thread_count())
    require_memory(4 * floats, f"a GMM of {num_gauss} components", "lower --num-gauss")

    def start() -> Gmm:
        if initial:
            return initial.gmm
        rng = np.random.default_rng(seed)
        sample = em.sample_frames(features.frame_blocks(), sample_size / num_frames, rng)
        return em.initialise(sample, num_gauss, init_iters, rng, variance_floor)

    def add_up(gmm: Gmm, _: int, shard: Shard) -> GmmSums:
        return em.accumulate(gmm, features.shard(shard).frame_blocks(stride), beam)

    def maximise(gmm: Gmm, _: int, sums: GmmSums) -> tuple[Gmm, float]:
        return em.update(gmm, sums, variance_floor), sums.log_likelihood / sums.zeroth.sum()

    passes = ["log-likelihood per frame"] * num_iters
    trainer = Trainer(Gmm, GmmSums, passes, start, add_up, maximise)
    train(trainer, out, features.header.key, lineage, accumulate, update)
