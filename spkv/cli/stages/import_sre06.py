from pathlib import Path

import click

from spkv.cli import importing
from spkv.cli.importing import OPTIONAL_KEY
from spkv.cli.options import INPUT
from spkv.cli.stage import stage
from spkv.corpora.ldc.nist_lists import CORE_INDEX, read_errors
from spkv.corpora.ldc.release import Choice
from spkv.corpora.ldc.sre06 import read_sre06


@stage(example="spkv import-sre06 LDC2011S09 LDC2011S10 LDC2012S01 sre06_key data/sre06")
@click.option(
    "--key",
    type=OPTIONAL_KEY,
    help="The test key. Default: sre06_test_seg_key_v*.txt under the ROOTS. With 'none', only "
    "training sides are imported.",
)
@click.option("--model-key", type=INPUT, help="Default: sre06_model_key*.txt.")
@click.option("--index", type=INPUT, help="The trials for --task. Default: 1conv4w-1conv4w*.ndx.")
@importing.error_options
@importing.task_options
@importing.release_arguments
def command(
    key: Choice,
    model_key: Choice,
    index: Choice,
    model_errors: tuple[Path, ...],
    test_errors: tuple[Path, ...],
    task: Path | None,
    gender: str,
    allow_missing: bool,
    roots: tuple[Path, ...],
    out: Path,
) -> None:
    """Make a data directory of NIST SRE06's whole conversation sides.

    Audio, lists and keys are found by name anywhere under the ROOTS. The core task is
    1conv4w-1conv4w. Many speakers and files are SRE05's, so never train on this for SRE05.
    """
    release = importing.open_release(roots, out)
    corpus = read_sre06(
        release,
        release.unless_left_out(key, "--key", "sre06_test_seg_key_v*.txt"),
        release.require(model_key, "--model-key", "sre06_model_key*.txt"),
        release.require(index, "--index", *CORE_INDEX) if task else None,
        read_errors(release, model_errors, test_errors),
    )
    importing.save_corpus(corpus, release, out, allow_missing, task, gender)
