import logging
from dataclasses import replace
from pathlib import Path

import click

from spkv.cli.options import INPUT, InputPath, OutputPath
from spkv.cli.stage import stage
from spkv.corpora.folders import digest_listing, read_audio_folder
from spkv.io.datadir import require_among, write_datadir, write_lists
from spkv.io.lists import read_genders

log = logging.getLogger(__name__)


@stage(example="spkv make-data audio data/all")
@click.argument("audio_dir", type=InputPath(folder=True, digest=digest_listing))
@click.argument("out_dir", type=OutputPath(folder=True))
@click.option("--genders", type=INPUT, help="Lines of 'speaker m|f', to be kept as spk2gender.")
@click.option(
    "--side",
    type=click.Choice(["A", "B"], case_sensitive=False),
    help="The channel to use of two-channel files: A is the left.",
)
def command(audio_dir: Path, out_dir: Path, genders: Path | None, side: str | None) -> None:
    """Make a data directory from AUDIO_DIR/SPEAKER/FILE or AUDIO_DIR/SPEAKER/SITTING/FILE.

    A sitting is a call, a video or a visit to the studio: recordings that share a microphone, a
    room and a day. Without that level, each file counts as one. A recording's id is its path
    within AUDIO_DIR, with _ in place of blanks.
    """
    data = read_audio_folder(audio_dir, side)
    speakers = dict.fromkeys(data.utt2spk.values())
    if genders:
        gender_of = read_genders(genders)
        require_among(speakers, audio_dir, gender_of, genders)
        write_datadir(out_dir, replace(data, spk2gender={s: gender_of[s] for s in speakers}))
    else:  # a spk2gender that the user has put there stays
        maps = {"wav.scp": data.wav, "utt2spk": data.utt2spk, "utt2sitting": data.utt2sitting}
        stale = dict.fromkeys(("segments", "spk2utt", "model2spk"))
        write_lists(out_dir, {**{name: rows.items() for name, rows in maps.items()}, **stale})
    sittings = set(data.utt2sitting.values())
    log.info(f"{len(data.wav)} recordings of {len(speakers)} speakers in {len(sittings)} sittings")
