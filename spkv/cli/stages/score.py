from functools import partial
from pathlib import Path

import click
import numpy as np

from spkv.base.shard import WHOLE, Shard
from spkv.cli.options import COUNT, INPUT, OUTPUT, InputPath, Number, beam_option, shard_option
from spkv.cli.stage import pass_lineage, progress, stage
from spkv.io.archive import ModelArchive, open_archive
from spkv.io.lineage import Lineage
from spkv.io.scores import write_scores
from spkv.io.systems import COSINE, SystemOptions
from spkv.io.trial_scoring import Normalization, ScoringTask
from spkv.io.trials import read_trials
from spkv.scoring.normalization import NORMS

RECORDING_KINDS = ("features", "statistics", "vectors")


@stage(example="spkv score ubm.h5 models.h5 test-feats.h5 data/trials scores.txt")
@click.option("--norm", type=click.Choice(NORMS), default="none", help="Score normalisation.")
@click.option("--z-cohort", type=INPUT, help="Impostor recordings, of ARCHIVE's kind.")
@click.option("--z-utts", type=INPUT, help="Use only these recordings of --z-cohort.")
@click.option("--t-cohort", type=INPUT, help="Impostor models, enrolled by SYSTEM.")
@click.option(
    "--top-n",
    type=click.IntRange(min=2),
    default=Normalization.top_n,
    help="Highest cohort scores that adaptive-s uses on each side.",
)
@click.option(
    "--top-c",
    type=COUNT,
    default=SystemOptions.top_c,
    help="Components scored for each frame; the UBM's size is exact.",
)
@click.option(
    "--fallback-score", type=Number(), default=0.0, help="Score of a trial with a skipped side."
)
@beam_option
@shard_option
@click.argument("system", type=InputPath(words=(COSINE,)))
@click.argument("models", type=INPUT)
@click.argument("archive", type=INPUT)
@click.argument("trials", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    norm: str,
    z_cohort: Path | None,
    z_utts: Path | None,
    t_cohort: Path | None,
    top_n: int,
    top_c: int,
    fallback_score: float,
    beam: float,
    shard: Shard,
    system: Path | str,
    models: Path,
    archive: Path,
    trials: Path,
    out: Path,
) -> None:
    """Score each trial: MODELS from 'enroll' against the test recordings in ARCHIVE.

    TRIALS needs no labels. OUT gets 'model test score' lines in trial order, or HDF5 if it ends
    in .h5; '-' is standard output. JFA scores features frame by frame, and statistics linearly.
    A shard takes a share of the test recordings, and 'merge-scores' joins the shards.
    """
    normalization = Normalization(
        norm,
        open_archive(z_cohort, *RECORDING_KINDS).select_listed(z_utts) if z_cohort else None,
        ModelArchive(t_cohort) if t_cohort else None,
        top_n,
    )
    tests, options = open_archive(archive, *RECORDING_KINDS), SystemOptions(top_c=top_c, beam=beam)
    task = ScoringTask(system, ModelArchive(models), tests, normalization, options, fallback_score)
    listed = read_trials(trials)
    task.require_trials(listed, trials)
    if shard != WHOLE:
        share = shard.of(len(listed.test_ids))
        in_share = (listed.tests >= share.start) & (listed.tests < share.stop)
        listed = listed.take(np.flatnonzero(in_share))
    write_scores(out, task.score(listed, partial(progress, label=archive.name)), lineage)
