from pathlib import Path

import click

from spkv.cli import importing
from spkv.cli.importing import OPTIONAL_KEY
from spkv.cli.options import INPUT
from spkv.cli.stage import stage
from spkv.corpora.ldc.nist_lists import read_errors
from spkv.corpora.ldc.release import Choice
from spkv.corpora.ldc.sre04 import read_sre04


@stage(example="spkv import-sre04 LDC2006S44 sre04_key data/sre04")
@click.option("--key", type=INPUT, help="The test key. Default: sre04_key*.txt under the ROOTS.")
@click.option(
    "--model-key",
    type=OPTIONAL_KEY,
    help="Default: model_speaker-map*.txt. With 'none', only test sides are imported.",
)
@click.option("--index", type=INPUT, help="The trials for --task. Default: 1side-1side*.ndx.")
@click.option(
    "--handsets", type=INPUT, help="Lines with a training segment, its phone and its microphone."
)
@importing.error_options
@importing.task_options
@importing.release_arguments
def command(
    key: Choice,
    model_key: Choice,
    index: Choice,
    handsets: Path | None,
    model_errors: tuple[Path, ...],
    test_errors: tuple[Path, ...],
    task: Path | None,
    gender: str,
    allow_missing: bool,
    roots: tuple[Path, ...],
    out: Path,
) -> None:
    """Make a data directory of NIST SRE04's whole conversation sides.

    Audio, lists and keys are found by name anywhere under the ROOTS. The core task is 1side-1side.
    """
    release = importing.open_release(roots, out)
    corpus = read_sre04(
        release,
        release.require(key, "--key", "sre04_key-v2.txt", "sre04_key*.txt"),
        release.unless_left_out(
            model_key, "--model-key", "model_speaker-map-v2.txt", "model_speaker-map*.txt"
        ),
        release.require(index, "--index", "1side-1side*.ndx") if task else None,
        handsets,
        read_errors(release, model_errors, test_errors),
    )
    importing.save_corpus(corpus, release, out, allow_missing, task, gender)
