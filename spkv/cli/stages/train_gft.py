from pathlib import Path

import click

from spkv.base.errors import UserError, examples
from spkv.base.memory import require_memory
from spkv.base.shard import Shard
from spkv.channel import gft
from spkv.channel.model import ChannelGmms, Gft
from spkv.cli.options import (
    COUNT,
    COUNT_OR_ZERO,
    INPUT,
    NOT_NEGATIVE,
    OUTPUT,
    POSITIVE,
    beam_option,
    utts_option,
)
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.training import Trainer, train, training_options
from spkv.io.archive import FeatureArchive
from spkv.io.channels import split_by_channel
from spkv.io.keys import require_key
from spkv.io.lineage import Lineage
from spkv.io.models import load_model
from spkv.io.ubm import load_ubm


@stage(example="spkv train-gft ubm.h5 cd-gmms.h5 train-feats.h5 data/train/utt2channel gft.h5")
@click.option("--num-iters", type=COUNT, default=1, help="N_total: rounds of steps 2 and 3.")
@click.option("--transform-iters", type=COUNT, default=1, help="N_Θ: repeats of step 2 in a round.")
@click.option("--matrix-iters", type=COUNT_OR_ZERO, default=1, help="N_A: updates of A in step 2.")
@click.option("--bias-iters", type=COUNT_OR_ZERO, default=1, help="N_b: updates of b in step 2.")
@click.option("--root-iters", type=COUNT_OR_ZERO, default=2, help="N_λ: EM passes in step 3.")
@click.option(
    "--matrix-prior", type=POSITIVE, default=100.0, help="Frames' worth of pull on A toward I."
)
@click.option(
    "--bias-prior", type=NOT_NEGATIVE, default=16.0, help="Frames' worth of pull on b toward 0."
)
@click.option(
    "--centre-biases",
    is_flag=True,
    help="Keep only what differs between the channels' biases. Without it, more passes do harm.",
)
@beam_option
@utts_option
@training_options
@click.argument("ubm", type=INPUT)
@click.argument("cd_gmms", type=INPUT)
@click.argument("feats", type=INPUT)
@click.argument("utt2channel", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    num_iters: int,
    transform_iters: int,
    matrix_iters: int,
    bias_iters: int,
    root_iters: int,
    matrix_prior: float,
    bias_prior: float,
    centre_biases: bool,
    beam: float,
    utts: Path | None,
    accumulate: Shard | None,
    update: bool,
    ubm: Path,
    cd_gmms: Path,
    feats: Path,
    utt2channel: Path,
    out: Path,
) -> None:
    """Train each channel's transform, x = A y + Σ_k p(k|y) b_k, together with the root GMM.

    CD_GMMS may be adapted from another, smaller root than UBM. OUT also serves as a UBM, for
    features that went through 'apply-gft'. The iteration counts default to the paper's.
    """
    root, features = load_ubm(ubm), FeatureArchive(feats).select_listed(utts)
    channels, channels_header = load_model(cd_gmms, ChannelGmms)
    root.require_features(features.header)
    require_key(features.header, channels_header)
    recordings = split_by_channel(features, utt2channel)
    if strangers := recordings.keys() - channels.names:
        raise UserError(
            f"{len(strangers)} channels in {utt2channel} ({examples(sorted(strangers))}) are not "
            f"among the {len(channels.names)} in {cd_gmms}; adapt it with the same list"
        )
    needed = 24 * len(channels.names) * root.gmm.dimension**3
    require_memory(needed, f"GFT in {root.gmm.dimension} dimensions", "use fewer channels")
    steps = gft.schedule(num_iters, transform_iters, matrix_iters, bias_iters, root_iters)
    priors = gft.Priors(matrix_prior, bias_prior, centre_biases)

    def add_up(model: Gft, index: int, shard: Shard) -> gft.GftSums:
        blocks = (
            (channels.names.index(name), block)
            for name, members in recordings.items()
            for block in members.shard(shard).frame_blocks()
        )
        return gft.accumulate(model, steps[index], blocks, beam)

    def maximise(model: Gft, index: int, sums: gft.GftSums) -> tuple[Gft, float]:
        return gft.update(model, steps[index], sums, priors), gft.objective(model, sums)

    passes = ["log-likelihood per frame, with log|det A|"] * len(steps)
    start = gft.initialise(root.gmm, channels)
    trainer = Trainer(Gft, gft.GftSums, passes, lambda: start, add_up, maximise)
    train(trainer, out, features.header.key, lineage, accumulate, update)
