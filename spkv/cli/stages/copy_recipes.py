import logging
from pathlib import Path

import click

from spkv.cli.options import OutputPath
from spkv.cli.stage import stage
from spkv.io.bundled import copy_bundled, digest_copy

log = logging.getLogger(__name__)


@stage(example="spkv copy-recipes work")
@click.argument("folder", metavar="DIR", type=OutputPath(folder=True, digest=digest_copy))
@click.option("--force", is_flag=True, help="Replace files that differ, keeping each as NAME.old.")
def command(folder: Path, force: bool) -> None:
    """Copy recipes/ and conf/ into DIR, to run and edit there: DIR/recipes/demo/run.sh exp.

    If a file is already there and differs, nothing is copied.
    """
    log.info(f"{copy_bundled(folder, force)} files copied into {folder}")
