import logging
from pathlib import Path

import click
import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.memory import require_memory
from spkv.base.shard import Shard
from spkv.cli.options import COUNT, COUNT_OR_ZERO, INPUT, OUTPUT, Number, seed_option, utts_option
from spkv.cli.stage import pass_lineage, stage
from spkv.cli.subspace_options import warm_up_option
from spkv.cli.training import Trainer, train, training_options
from spkv.io.archive import StatsArchive
from spkv.io.lineage import Lineage
from spkv.io.lists import read_ids, read_map
from spkv.io.subspaces import load_jfa, read_speakers
from spkv.io.trials import positions_in
from spkv.io.ubm import load_ubm
from spkv.subspace.em import Schedule, SubspaceSums, random_loadings
from spkv.subspace.jfa import Jfa
from spkv.subspace.jfa_training import JfaTraining
from spkv.subspace.posterior import working_bytes
from spkv.subspace.sessions import supported_rank

log = logging.getLogger(__name__)


@stage(
    example="spkv train-jfa --voice-rank 300 --channel-rank 100 "
    "ubm.h5 train-stats.h5 data/train/utt2spk jfa.h5"
)
@click.option("--voice-rank", type=COUNT, default=300, help="Eigenvoices: the rank of V.")
@click.option(
    "--channel-rank", type=COUNT_OR_ZERO, default=100, help="Eigenchannels: the rank of U."
)
@click.option("--voice-utts", type=INPUT, help="Train V on only these recordings.")
@click.option("--channel-utts", type=INPUT, help="Train U on only these recordings.")
@click.option("--t-cohort", type=INPUT, help="List of the T-norm cohort's recordings.")
@click.option(
    "--hold-out/--no-hold-out",
    default=True,
    help="Keep the speakers of --t-cohort out of V, so that their models are like new speakers'.",
)
@click.option("--num-iters", type=COUNT_OR_ZERO, default=5, help="EM passes for each of V and U.")
@warm_up_option
@click.option("--init", type=INPUT, help="Keep this JFA's V and U, and make only D.")
@click.option("--residual/--no-residual", default=False, help="Add the diagonal D.")
@click.option(
    "--relevance",
    type=Number(1e-3),
    default=16.0,
    help="D starts as MAP adaptation with this relevance factor: D² = Σ / relevance.",
)
@click.option("--residual-iters", type=COUNT_OR_ZERO, default=0, help="EM passes for D.")
@click.option("--residual-utts", type=INPUT, help="Train D on only these recordings.")
@seed_option
@utts_option
@training_options
@click.argument("ubm", type=INPUT)
@click.argument("stats", type=INPUT)
@click.argument("utt2spk", type=INPUT)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    voice_rank: int,
    channel_rank: int,
    voice_utts: Path | None,
    channel_utts: Path | None,
    t_cohort: Path | None,
    hold_out: bool,
    num_iters: int,
    warm_up_iters: int,
    init: Path | None,
    residual: bool,
    relevance: float,
    residual_iters: int,
    residual_utts: Path | None,
    seed: int,
    utts: Path | None,
    accumulate: Shard | None,
    update: bool,
    ubm: Path,
    stats: Path,
    utt2spk: Path,
    out: Path,
) -> None:
    """Train joint factor analysis: V, then U, then optionally D.

    U learns from speakers who have several recordings. The result is a SYSTEM for 'enroll' and
    'score', and the basis of 'train-fishervoice' and 'train-svm'.
    """
    if (residual_iters and not residual) or (residual_utts and not residual_iters):
        raise UserError("training D needs both --residual and --residual-iters")
    background = load_ubm(ubm)
    recordings = StatsArchive(stats).select_listed(utts).require_entries()
    background.require_stats(recordings.header)
    gmm = background.gmm
    earlier = load_jfa(init, recordings.header)[0] if init else None

    def speakers_in(listed: Path | None) -> list[Array]:
        chosen = recordings.select_listed(listed)
        positions = positions_in(recordings.ids, chosen.ids)
        return [positions[group] for group in read_speakers(chosen, utt2spk)]

    speakers, size = {"V": speakers_in(voice_utts)}, {"the supervector's size": gmm.means.size}
    if t_cohort and hold_out:
        speaker_of = read_map(utt2spk, "recording speaker")
        cohort = {speaker_of.get(name) for name in read_ids(t_cohort)}
        others = [s for s in speakers["V"] if speaker_of[recordings.ids[s[0]]] not in cohort]
        if 2 * len(others) < len(speakers["V"]):
            log.warning(f"{t_cohort} has most of V's speakers, so they are not held out")
        else:
            log.info(f"V leaves out {len(speakers['V']) - len(others)} speakers of {t_cohort}")
            speakers["V"] = others
    limits = {"the number of speakers": len(speakers["V"]), **size}
    schedules = {}
    if not earlier:
        voice_rank = supported_rank("--voice-rank", voice_rank, limits)
        schedules["V"] = Schedule(warm_up_iters, num_iters)
    if channel_rank and not earlier:
        speakers["U"] = [group for group in speakers_in(channel_utts) if len(group) > 1]
        if not (repeats := sum(len(group) - 1 for group in speakers["U"])):
            raise UserError(
                f"{channel_utts or utt2spk}: every speaker has one recording, so channels cannot "
                "be told from voices; add recordings, or give --channel-rank 0"
            )
        limits = {"the number of recordings after each speaker's first": repeats, **size}
        channel_rank = supported_rank("--channel-rank", channel_rank, limits)
        schedules["U"] = schedules["V"]
    if residual_iters:
        speakers["D"], schedules["D"] = speakers_in(residual_utts), Schedule(0, residual_iters)
    require_memory(
        working_bytes(gmm, max(voice_rank, channel_rank), 2),
        f"JFA of ranks {voice_rank} and {channel_rank}",
        "lower the ranks or --threads",
    )

    def start() -> Jfa:
        rng = np.random.default_rng(seed)
        voices, channels = (random_loadings(gmm, rank, rng) for rank in (voice_rank, channel_rank))
        if earlier:
            voices, channels = earlier.voices, earlier.channels
        deviations = np.full(gmm.num_components, relevance**-0.5, np.float32)
        return Jfa(gmm, voices, channels, deviations if residual else None)

    steps = JfaTraining(recordings, speakers, schedules)
    trainer = Trainer(Jfa, SubspaceSums, steps.passes, start, steps.accumulate, steps.update)
    train(trainer, out, recordings.header.key, lineage, accumulate, update)
