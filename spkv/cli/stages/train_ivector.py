from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from spkv.base.memory import require_memory
from spkv.base.shard import Shard
from spkv.cli.options import COUNT, COUNT_OR_ZERO, INPUT, OUTPUT, Number, seed_option, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.subspace_options import warm_up_option
from spkv.cli.training import Trainer, train, training_options
from spkv.io.archive import StatsArchive
from spkv.io.lineage import Lineage
from spkv.io.ubm import load_ubm
from spkv.subspace.em import Schedule, SubspaceSums, random_loadings
from spkv.subspace.ivector import IvectorExtractor
from spkv.subspace.posterior import working_bytes
from spkv.subspace.sessions import by_recording, supported_rank, whitened_reader


@stage(example="spkv train-ivector --rank 200 ubm.h5 train-stats.h5 extractor.h5")
@click.option("--rank", type=COUNT, default=200, help="Length of an i-vector.")
@click.option("--num-iters", type=COUNT_OR_ZERO, default=5, help="EM passes.")
@warm_up_option
@click.option(
    "--posterior-scale",
    type=Number(1e-3, 1),
    default=1.0,
    help="Count a frame as this much of one, since neighbouring frames are not independent.",
)
@click.option("--exact", is_flag=True, help="Multiply in floats, never in 16-bit integers.")
@seed_option
@utts_option
@training_options
@click.argument("ubm", type=INPUT)
@click.argument("stats", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    rank: int,
    num_iters: int,
    warm_up_iters: int,
    posterior_scale: float,
    exact: bool,
    seed: int,
    utts: Path | None,
    accumulate: Shard | None,
    update: bool,
    ubm: Path,
    stats: Path,
    out: Path,
) -> None:
    """Train a total-variability matrix T by EM with minimum divergence. No labels are needed."""
    background = load_ubm(ubm)
    recordings = StatsArchive(stats).select_listed(utts).require_entries()
    background.require_stats(recordings.header)
    gmm, schedule = background.gmm, Schedule(warm_up_iters, num_iters, exact)
    limits = {"the number of recordings": len(recordings), "the supervector's size": gmm.means.size}
    rank = supported_rank("--rank", rank, limits)
    require_memory(working_bytes(gmm, rank, 2), f"T of rank {rank}", "lower --rank or --threads")

    def start() -> IvectorExtractor:
        loadings = random_loadings(gmm, rank, np.random.default_rng(seed))
        return IvectorExtractor(gmm, loadings, posterior_scale)

    def add_up(model: IvectorExtractor, index: int, shard: Shard) -> SubspaceSums:
        positions = np.arange(len(recordings))[shard.of(len(recordings))]
        batches = by_recording(gmm, whitened_reader(gmm, recordings, posterior_scale), positions)
        return schedule.accumulate(index, gmm, model.loadings, batches)

    def maximise(
        model: IvectorExtractor, index: int, sums: SubspaceSums
    ) -> tuple[IvectorExtractor, float]:
        loadings = schedule.update(index, gmm, model.loadings, sums)
        return replace(model, loadings=loadings), sums.objective_per_frame

    trainer = Trainer(IvectorExtractor, SubspaceSums, schedule.names("T"), start, add_up, maximise)
    train(trainer, out, recordings.header.key, lineage, accumulate, update)
