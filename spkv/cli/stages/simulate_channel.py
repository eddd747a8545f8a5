import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from spkv.base.errors import UserError, examples, quoted
from spkv.base.forked import forked_map
from spkv.cli.channel_options import channel_options
from spkv.cli.comma_list import CommaList
from spkv.cli.options import InputPath, Number, OutputPath, seed_option, utts_option
from spkv.cli.stage import progress, stage
from spkv.corpora.augmentation import (
    Augmenter,
    Copy,
    Copying,
    open_sounds,
    read_response,
    read_sound,
    relabel,
)
from spkv.io.datadir import DataDir, read_datadir, require_among, write_datadir
from spkv.io.generated import digest_generated, generate_folder
from spkv.io.lineage import digest_json
from spkv.io.lists import read_ids
from spkv.io.wav_scp import AudioSource, digest_sources, read_sources, refuse_commands
from spkv.simulation.channel import NOISE_KINDS, ChannelSettings, Simulator
from spkv.simulation.noises import choose_talkers, synthetic_talkers

log = logging.getLogger(__name__)

SOUNDS = InputPath(folder=True, digest=digest_sources)
COPIES = click.IntRange(1, 1000)


def _digest_data(folder: Path) -> str:
    return digest_json([digest_sources(folder), vars(read_datadir(folder))])


@stage(example="spkv simulate-channel --speeds 0.9,1,1.1 --copies 2 data/train data/train-aug")
@click.argument("data_dir", type=InputPath(folder=True, digest=_digest_data))
@click.argument("out_dir", type=OutputPath(folder=True, digest=digest_generated))
@click.option("--copies", type=COPIES, default=1, help="Of each piece at each speed (ID-c1).")
@click.option("--min-recordings", type=COPIES, default=1, help="Copy until a speaker has so many.")
@click.option("--speeds", type=CommaList(Number(0.5, 2)), default="1", help="As in 0.9,1,1.1.")
@click.option(
    "--speed-speakers/--no-speed-speakers",
    default=True,
    help="Count a speaker at another speed as a new one (sp0.9-SPEAKER).",
)
@click.option("--piece-seconds", type=Number(min=0.5), help="Cut into pieces of about this length.")
@click.option("--suffix", default="", help="Added to every id, to tell copies from originals.")
@channel_options
@click.option("--noises", type=SOUNDS, help="A data directory of recorded noises.")
@click.option("--babble", type=SOUNDS, help="One of speech for babble. Default: synthetic voices.")
@click.option("--impulse-responses", type=SOUNDS, help="One of rooms, in place of synthetic ones.")
@click.option("--skip-bad", is_flag=True, help="List unusable recordings in OUT_DIR/skipped.")
@click.option("--allow-commands", is_flag=True, help="Run wav.scp's entries that end in |.")
@utts_option
@seed_option
def command(
    data_dir: Path,
    out_dir: Path,
    noises: Path | None,
    babble: Path | None,
    impulse_responses: Path | None,
    skip_bad: bool,
    allow_commands: bool,
    utts: Path | None,
    **options: Any,
) -> None:
    """Send recordings through simulated channels: room, noise, microphone, pass band, distortion
    and codec.

    OUT_DIR is a data directory with its own audio, and with utt2channel. By default each
    recording gets one copy under the same id, so trials stay valid. A copy depends only on the
    options, its id and its source's samples.

    If a recording is unusable, the stage finishes the others, lists the bad ones and fails. A
    rerun takes the finished work from OUT_DIR.checkpoint.
    """
    copying = Copying(**{option.name: options.pop(option.name) for option in fields(Copying)})
    if any(letter.isspace() or not letter.isprintable() for letter in copying.suffix):
        raise UserError(f"--suffix {quoted(copying.suffix)}: an id cannot hold blanks")
    options["noise_kinds"] = options["noise_kinds"] or (("recorded",) if noises else NOISE_KINDS)
    if ("recorded" in options["noise_kinds"]) != bool(noises):
        raise UserError("--noises and the kind 'recorded' in --noise-kinds need each other")
    settings = ChannelSettings(**options)
    data, sources = read_datadir(data_dir), read_sources(data_dir)
    if utts:
        require_among(wanted := read_ids(utts), utts, sources, data_dir)
        data = data.subset(wanted)
    sources = {name: sources[name] for name in data.ids}
    if not allow_commands:
        refuse_commands(sources.values(), data_dir)
    _refuse_replacing(sources.values(), out_dir)

    read = partial(read_sound, rate=settings.sample_frequency)
    read_room = partial(read_response, rate=settings.sample_frequency)
    talkers = choose_talkers(open_sounds(babble, read, allow_commands), settings.seed)
    simulator = Simulator(
        settings,
        talkers or synthetic_talkers(settings.sample_frequency, settings.seed),
        open_sounds(noises, read, allow_commands),
        open_sounds(impulse_responses, read_room, allow_commands),
    )
    sounds = [folder and digest_sources(folder) for folder in (noises, babble, impulse_responses)]
    origin = digest_json([asdict(copying), asdict(settings), sounds])
    with generate_folder(out_dir, "simulate-channel") as draft:
        augmenter = Augmenter(copying, simulator, draft, origin)
        copies_of, bad = _copy_all(augmenter, data, sources, skip_bad)
        copied = relabel(data, copies_of)
        utt2uniq = [(copy.name, name) for name, copies in copies_of.items() for copy in copies]
        write_datadir(draft.path, copied, {"utt2uniq": utt2uniq, "skipped": bad.items() or None})
    classes = len(set(copied.utt2channel.values()))
    log.info(f"{len(sources)} recordings gave {len(copied.wav)} in {classes} channel classes")


def _copy_all(
    augmenter: Augmenter, data: DataDir, sources: dict[str, AudioSource], skip_bad: bool
) -> tuple[dict[str, list[Copy]], dict[str, str]]:
    """Each recording's copies, and each bad one's reason."""
    counts, rate = augmenter.copying.counts(data), augmenter.simulator.settings.sample_frequency

    def attempt(name: str) -> tuple[list[Copy], int] | str:
        try:
            samples, _, stored_rate = read_sound(sources[name], rate)
        except UserError as error:
            return str(error)
        return augmenter.copy(name, samples, counts[name]), stored_rate

    copies_of, bad = {}, {}
    stored_rates: Counter[int] = Counter()
    with forked_map(attempt, list(sources), ahead=32) as results:
        for name, result in zip(
            sources, progress(results, len(sources), "recordings"), strict=True
        ):
            if isinstance(result, str):
                bad[name] = result
                log.warning(f"Bad recording {quoted(name)}: {result}")
                continue
            copies_of[name], stored_rate = result
            stored_rates[stored_rate] += 1
            augmenter.draft.keep(copy.path for copy in copies_of[name])
    for other in sorted(stored_rates.keys() - {rate}):
        log.info(f"Resampled {stored_rates[other]} recordings from {other} to {rate} Hz")
    if bad and not (skip_bad and copies_of):
        remedy = "Mend them or pass --skip-bad; a rerun keeps the finished work."
        raise UserError(
            f"{len(bad)} of the {len(sources)} recordings are bad ({examples(bad)}); the first: "
            f"{next(iter(bad.values()))}" + (f"\n{remedy}" if copies_of else "")
        )
    return {name: copies_of.get(name) or augmenter.stand_in(name) for name in sources}, bad


def _refuse_replacing(sources: Iterable[AudioSource], out_dir: Path) -> None:
    out = out_dir.resolve()
    folders = {Path(source.location).parent for source in sources if not source.is_command}
    if any(folder.resolve().is_relative_to(out) for folder in folders):
        raise UserError(f"{out_dir} holds the audio that is to be read; name another output")
