"""Options that several subspace and back-end trainers take."""

import click

from spkv.cli.options import COUNT, COUNT_OR_ZERO, Number

warm_up_option = click.option(
    "--warm-up-iters",
    type=COUNT_OR_ZERO,
    default=4,
    help="Cheap passes that find a subspace's main directions before EM; 0 starts EM at random.",
)
neighbours_option = click.option(
    "--neighbours",
    type=COUNT,
    default=4,
    help="Nearest neighbours in the nonparametric between-speaker scatter (R).",
)
shrinkage_option = click.option(
    "--shrinkage",
    type=Number(0, 1),
    default=0.0,
    help="Before whitening, move each within-speaker variance this share of the way to their mean.",
)
