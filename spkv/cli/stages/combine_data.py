import logging
from pathlib import Path

import click

from spkv.base.errors import UserError
from spkv.cli.options import InputPath, OutputPath
from spkv.cli.stage import stage
from spkv.cli.stages.subset_data import exclude_option
from spkv.corpora import selection
from spkv.corpora.combining import combine
from spkv.io.datadir import read_datadir, write_datadir

log = logging.getLogger(__name__)

SOURCES = "combined-from"


@stage(example="spkv combine-data --exclude data/test data/sre04 data/swb2-phase2 data/train")
@exclude_option
@click.option(
    "--reconcile",
    is_flag=True,
    help="Take a repeated id for one recording, with its first path and channel, and leave out "
    "recordings whose speaker or gender is disputed.",
)
@click.argument("data_dirs", type=InputPath(folder=True), nargs=-1, required=True)
@click.argument("out", type=OutputPath(folder=True))
def command(
    exclude: tuple[Path, ...], reconcile: bool, data_dirs: tuple[Path, ...], out: Path
) -> None:
    """Join data directories. Equal speaker ids are one person, as the importers' PINs are.

    Directories that disagree about an id are refused.
    """
    if (out / "wav.scp").exists() and not (out / SOURCES).exists():
        raise UserError(f"{out} holds data and is no earlier combination; name the output last")
    data = combine({folder: read_datadir(folder) for folder in data_dirs}, reconcile)
    if not data.ids:
        raise UserError("the inputs dispute the speaker or the gender of every recording")
    data = selection.exclude(data, exclude)
    write_datadir(out, data, {SOURCES: [(folder.resolve().name,) for folder in data_dirs]})
    log.info("%s: %s", out, selection.describe(data))
