import json
import logging
import os
from pathlib import Path

import click

from spkv.base.errors import UserError, examples
from spkv.cli.options import COUNT, INPUT, InputPath, OutputPath, seed_option
from spkv.cli.stage import stage
from spkv.corpora import selection
from spkv.io.datadir import read_datadir, write_datadir
from spkv.io.lists import read_ids

log = logging.getLogger(__name__)

SOURCE = "subset-of"

exclude_option = click.option(
    "--exclude",
    type=InputPath(folder=True),
    multiple=True,
    help="Leave out the speakers and recordings of these data directories.",
)


@stage(example="spkv subset-data --gender m --max-per-speaker 8 data/train data/train-male")
@click.option(
    "--utts", type=INPUT, multiple=True, help="Keep the recordings in these lists' first column."
)
@click.option(
    "--speakers", type=INPUT, multiple=True, help="Keep the speakers in these lists' first column."
)
@click.option(
    "--gender",
    type=click.Choice(["m", "f", "both"], case_sensitive=False),
    default="both",
    help="Keep one gender.",
)
@exclude_option
@click.option(
    "--min-per-speaker", type=COUNT, default=1, help="Drop speakers with fewer recordings."
)
@click.option("--max-per-speaker", type=COUNT, help="Keep a random few of each one's recordings.")
@click.option("--num-speakers", type=COUNT, help="Keep a random few speakers of each gender.")
@seed_option
@click.argument("data_dir", type=InputPath(folder=True))
@click.argument("out", type=OutputPath(folder=True))
def command(
    utts: tuple[Path, ...],
    speakers: tuple[Path, ...],
    gender: str,
    exclude: tuple[Path, ...],
    min_per_speaker: int,
    max_per_speaker: int | None,
    num_speakers: int | None,
    seed: int,
    data_dir: Path,
    out: Path,
) -> None:
    """Write a data directory with some of DATA_DIR's recordings.

    The options apply in the order below, each to what the earlier ones leave.
    """
    source = _require_replaceable(out, data_dir)
    data = read_datadir(data_dir)
    whole = selection.describe(data)
    by_speaker = min_per_speaker > 1 or max_per_speaker or num_speakers
    if (speakers or by_speaker) and not data.utt2spk:
        raise UserError(f"{data_dir} has no utt2spk, so it cannot be cut by speaker")
    if gender != "both" and not data.spk2gender:
        raise UserError(f"{data_dir} has no spk2gender, so it cannot be cut by gender")
    if utts:
        data = data.subset(_matching(utts, {name: name for name in data.ids}, data_dir))
    if speakers:
        data = data.subset(_matching(speakers, data.utt2spk, data_dir))
    if gender != "both":
        data = data.subset(name for name, found in data.genders().items() if found == gender)
    if data.ids:
        data = selection.exclude(data, exclude)
    if by_speaker:
        data = data.subset(
            selection.sample_speakers(data, min_per_speaker, max_per_speaker, num_speakers, seed)
        )
    if not data.ids:
        raise UserError(f"the options leave none of the {whole} in {data_dir}")
    write_datadir(out, data, {SOURCE: [(source,)]})
    log.info("kept %s, out of %s", selection.describe(data), whole)


def _require_replaceable(out: Path, data_dir: Path) -> str:
    """Swapped arguments must not cut the larger directory. Returns the line that names DATA_DIR."""
    source = json.dumps(os.path.relpath(data_dir.resolve(), out.resolve()))
    is_rerun = (out / SOURCE).is_file() and (out / SOURCE).read_bytes().strip() == source.encode()
    if (out / "wav.scp").exists() and not is_rerun:
        raise UserError(
            f"{out} holds data and is no earlier subset of {data_dir}; name the output last, "
            "or delete it"
        )
    return source


def _matching(lists: tuple[Path, ...], label_of: dict[str, str], data_dir: Path) -> list[str]:
    wanted = dict.fromkeys(name for path in lists for name in read_ids(path))
    known = dict.fromkeys(label_of.values())
    absent = [name for name in wanted if name not in known]
    if len(absent) == len(wanted):
        raise UserError(
            f"none of the {len(wanted)} ids in {', '.join(map(str, lists))} "
            f"({examples(wanted, 1)}) is among the {len(known)} in {data_dir} "
            f"({examples(known, 1)})"
        )
    if absent:
        log.info("%d listed ids are not in %s: %s", len(absent), data_dir, examples(absent))
    return [name for name, label in label_of.items() if label in wanted]
