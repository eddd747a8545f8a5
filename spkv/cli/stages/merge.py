from pathlib import Path

import click

from spkv.cli.options import INPUT, OUTPUT
from spkv.cli.stage import pass_lineage, stage
from spkv.io.archive import open_archive
from spkv.io.archive_writer import merge_archives
from spkv.io.lineage import Lineage
from spkv.io.scores import require_replaceable


@stage(example="spkv merge feats.1.h5 feats.2.h5 all-feats.h5")
@click.argument("archives", type=INPUT, nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(lineage: Lineage, archives: tuple[Path, ...], out: Path) -> None:
    """Join all shards of one run, or several corpora, into one small file that reads like any
    archive.

    Nothing is copied: OUT refers to the ARCHIVES by relative path, so keep them, and move them
    together with it.
    """
    require_replaceable(out, "merge")
    merge_archives([open_archive(path) for path in archives], out, lineage)
