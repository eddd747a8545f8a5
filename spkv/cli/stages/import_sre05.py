from pathlib import Path

import click

from spkv.cli import importing
from spkv.cli.importing import OPTIONAL_KEY
from spkv.cli.options import INPUT
from spkv.cli.stage import stage
from spkv.corpora.ldc.nist_lists import CORE_INDEX, read_errors
from spkv.corpora.ldc.release import Choice
from spkv.corpora.ldc.sre05 import read_sre05


@stage(example="spkv import-sre05 --task data LDC2011S01 LDC2011S04 sre05_key data/sre05")
@click.option("--key", type=INPUT, help="The key. Default: sre05-key-v*.txt under the ROOTS.")
@click.option(
    "--index",
    type=OPTIONAL_KEY,
    help="Default: 1conv4w-1conv4w*.ndx. With 'none', only training sides are imported.",
)
@importing.error_options
@importing.task_options
@importing.release_arguments
def command(
    key: Choice,
    index: Choice,
    model_errors: tuple[Path, ...],
    test_errors: tuple[Path, ...],
    task: Path | None,
    gender: str,
    allow_missing: bool,
    roots: tuple[Path, ...],
    out: Path,
) -> None:
    """Make a data directory of NIST SRE05's whole conversation sides.

    Audio, lists and keys are found by name anywhere under the ROOTS. The core task is
    1conv4w-1conv4w.
    """
    release = importing.open_release(roots, out)
    corpus = read_sre05(
        release,
        release.require(key, "--key", "sre05-key-v7c.txt", "sre05-key-v*.txt"),
        release.unless_left_out(index, "--index", *CORE_INDEX),
        read_errors(release, model_errors, test_errors),
    )
    importing.save_corpus(corpus, release, out, allow_missing, task, gender)
