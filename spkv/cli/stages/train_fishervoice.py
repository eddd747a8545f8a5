from functools import partial
from pathlib import Path
from typing import Any

import click

from spkv.base.errors import UserError
from spkv.base.memory import require_memory
from spkv.base.parallel import thread_count
from spkv.cli.options import COUNT, INPUT, OUTPUT, Number, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.subspace_options import neighbours_option, shrinkage_option
from spkv.io.archive import open_archive
from spkv.io.lineage import Lineage
from spkv.io.models import save_model
from spkv.io.subspaces import collect_vectors, load_jfa, read_speakers
from spkv.subspace.discriminant import fitting_bytes, require_repeats
from spkv.subspace.fishervoice import FishervoiceOptions, fishervoice_inputs, train_fishervoice
from spkv.subspace.jfa import SUPERVECTORS

DEFAULTS = FishervoiceOptions()


@stage(
    example="spkv train-fishervoice --jfa jfa.h5 train-stats.h5 data/train/utt2spk fishervoice.h5"
)
@click.option("--jfa", type=INPUT, help="Project this model's supervectors.")
@click.option(
    "--supervector",
    type=click.Choice(SUPERVECTORS),
    default=DEFAULTS.supervector,
    help="With --jfa: the paper's Eq. 6, 7 or 8.",
)
@click.option(
    "--num-slices",
    type=COUNT,
    help="Equal slices (K). Default: 16, or as many as can each be --pca-dim long.",
)
@click.option("--pca-dim", type=COUNT, default=DEFAULTS.pca_dim, help="A slice's size after PCA.")
@click.option(
    "--within-dim",
    type=COUNT,
    default=DEFAULTS.within_dim,
    help="Its size after within-speaker whitening.",
)
@click.option("--between-dim", type=COUNT, default=DEFAULTS.between_dim, help="Its final size.")
@neighbours_option
@click.option(
    "--exponent",
    type=Number(0, 32),
    default=DEFAULTS.exponent,
    help="How strongly that scatter favours recordings near a boundary (α).",
)
@shrinkage_option
@click.option(
    "--second-projection",
    is_flag=True,
    help="Finally weight each axis by how well it tells speakers apart.",
)
@utts_option
@click.argument("archive", type=INPUT)
@click.argument("utt2spk", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    jfa: Path | None,
    utts: Path | None,
    archive: Path,
    utt2spk: Path,
    out: Path,
    **settings: Any,
) -> None:
    """Train Fishervoice's sliced discriminant projections.

    With --jfa, ARCHIVE holds statistics or that model's factors; without, any vectors. A size that
    the data cannot support is reduced, and the log says so.
    """
    options = FishervoiceOptions(**settings)
    recordings = open_archive(archive, "statistics", "vectors").select_listed(utts)
    if recordings.KIND == "statistics" and not jfa:
        raise UserError(f"{archive} holds statistics; name the JFA that reads them with --jfa")
    model, source = load_jfa(jfa, recordings.header) if jfa else (None, recordings.header)
    speakers = read_speakers(recordings.require_entries(), utt2spk)
    require_repeats(speakers, utt2spk)
    to_inputs = partial(fishervoice_inputs, model, options.supervector)
    width = model.num_factors if model else recordings.entry_shape[0]
    in_factor_space = model and model.residual is None
    slices = options.slices_of(model.ubm.means.size if model else width)
    slice_width = width if in_factor_space else width // slices
    at_once = min(thread_count(), slices)
    require_memory(
        4 * len(recordings) * width + at_once * fitting_bytes(len(recordings), slice_width),
        f"Fishervoice on {len(recordings)} vectors of {width} dimensions",
        "choose fewer with --utts, or raise --num-slices",
    )
    trained = train_fishervoice(model, collect_vectors(to_inputs, recordings), speakers, options)
    save_model(out, trained, source.key, lineage)
