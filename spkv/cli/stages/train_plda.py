import logging
from pathlib import Path
from typing import Any

import click
import numpy as np

from spkv.base.errors import UserError
from spkv.base.memory import require_memory
from spkv.cli.options import COUNT, COUNT_OR_ZERO, INPUT, OUTPUT, Number, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.subspace_options import neighbours_option, shrinkage_option
from spkv.io.archive import VectorArchive
from spkv.io.lineage import Lineage
from spkv.io.models import save_model
from spkv.io.subspaces import read_speakers
from spkv.subspace.discriminant import fitting_bytes, require_repeats
from spkv.subspace.plda import PROJECTIONS, PldaOptions, train_plda

log = logging.getLogger(__name__)

OTHER_WEIGHT = 0.25


@stage(example="spkv train-plda --projection lda train-vectors.h5 data/train/utt2spk plda.h5")
@click.option(
    "--projection",
    type=click.Choice(PROJECTIONS),
    default=PldaOptions.projection,
    help="Discriminant analysis ahead of PLDA: linear or nonparametric.",
)
@click.option(
    "--dim",
    type=COUNT,
    help="Dimensions kept by the projection, or by PCA without one. Default: all that can be.",
)
@neighbours_option
@shrinkage_option
@click.option("--length-norm/--no-length-norm", default=True, help="Scale vectors to one length.")
@click.option(
    "--smoothing",
    type=Number(0, 1),
    default=PldaOptions.smoothing,
    help="Add this much of the between-speaker covariance to the within-speaker one.",
)
@click.option("--num-iters", type=COUNT_OR_ZERO, default=PldaOptions.num_iters, help="EM passes.")
@click.option(
    "--focus",
    type=INPUT,
    help="Recordings of the kind that will be scored, such as one gender's. Speakers with none "
    "in this list count for less.",
)
@click.option(
    "--other-weight",
    type=Number(0.001, 1),
    default=OTHER_WEIGHT,
    help="What a speaker outside --focus counts for.",
)
@utts_option
@click.argument("vectors", type=INPUT)
@click.argument("utt2spk", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    focus: Path | None,
    other_weight: float,
    utts: Path | None,
    vectors: Path,
    utt2spk: Path,
    out: Path,
    **options: Any,
) -> None:
    """Train a PLDA back end on any vectors: centring, whitening, optional LDA or NDA, length
    normalisation and two-covariance PLDA. Its scores are natural log-likelihood ratios."""
    whole = VectorArchive(vectors)
    archive = whole.select_listed(utts).require_entries()
    speakers = read_speakers(archive, utt2spk)
    require_repeats(speakers, utt2spk)
    (dimension,) = archive.entry_shape
    require_memory(
        fitting_bytes(len(archive), dimension),
        f"PLDA on {len(archive)} vectors of {dimension} dimensions",
        "choose fewer with --utts",
    )
    if not focus and other_weight != OTHER_WEIGHT:
        log.warning("--other-weight has no effect without --focus")
    wanted = set(whole.select_listed(focus).require_entries().ids)
    in_focus = [any(archive.ids[n] in wanted for n in group) for group in speakers]
    if not any(in_focus):
        raise UserError(f"{focus} and {utts} share no recording; --focus chooses among --utts")
    weights = np.where(in_focus, 1, other_weight)
    plda, curve = train_plda(archive.read(), speakers, PldaOptions(**options), weights)
    log.info(f"{len(archive)} vectors, {len(speakers)} speakers, {len(plda.between)} dimensions")
    notes = {"curve": [["PLDA log-likelihood per vector", value] for value in curve]}
    save_model(out, plda, archive.header.key, lineage, notes)
