from pathlib import Path

import click

from spkv.base.memory import require_memory
from spkv.cli.options import INPUT, OUTPUT, Number, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.io.archive import open_archive
from spkv.io.lineage import Lineage
from spkv.io.models import save_model
from spkv.io.subspaces import collect_vectors, load_jfa
from spkv.subspace.svm import SUPERVECTOR_OF_KERNEL, kernel_space, train_background


@stage(example="spkv train-svm --kernel cosine jfa.h5 train-stats.h5 svm.h5")
@click.option(
    "--kernel",
    type=click.Choice(list(SUPERVECTOR_OF_KERNEL)),
    default="linear",
    help="The KL linear kernel or the cosine kernel, on JFA supervectors.",
)
@click.option(
    "--cost",
    type=Number(1e-6, 1e4),
    default=1.0,
    help="The SVM's C, for impostors scaled to a mean squared distance of 1 from their centre.",
)
@utts_option
@click.argument("jfa", type=INPUT)
@click.argument("stats", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage, kernel: str, cost: float, utts: Path | None, jfa: Path, stats: Path, out: Path
) -> None:
    """Prepare the impostor background from which 'enroll' trains each speaker's SVM.

    STATS holds the impostors' statistics, or their JFA factors.
    """
    impostors = open_archive(stats, "statistics", "vectors").select_listed(utts).require_entries()
    model, header = load_jfa(jfa, impostors.header)
    require_memory(  # enrolment needs their kernel matrix
        4 * len(impostors) * (model.num_factors + len(impostors)),
        f"a background of {len(impostors)} impostors",
        "choose fewer with --utts",
    )
    space = kernel_space(model, kernel)
    background = train_background(space, collect_vectors(space.points, impostors), cost)
    save_model(out, background, header.key, lineage)
