from pathlib import Path

import click

from spkv.cli import importing
from spkv.cli.importing import OPTIONAL_KEY
from spkv.cli.options import INPUT
from spkv.cli.stage import stage
from spkv.corpora.ldc.release import Choice
from spkv.corpora.ldc.sre08 import CONDITIONS, read_sre08


@stage(example="spkv import-sre08 --task data --condition 6 LDC2011S05 LDC2011S08 data/sre08")
@click.option("--key", type=INPUT, help="Default: *short2-short3.trial.key under the ROOTS.")
@click.option("--model-key", type=INPUT, help="Default: *short2.model.key.")
@click.option(
    "--segment-key",
    type=OPTIONAL_KEY,
    help="Default: *short3.test.segment.key. With 'none', only target trials tell who speaks in "
    "a test side.",
)
@click.option(
    "--condition",
    type=click.Choice([*map(str, CONDITIONS), "all"]),
    default="all",
    help="NIST's common condition for --task; 6 is telephone speech in training and test.",
)
@importing.task_options
@importing.release_arguments
def command(
    key: Choice,
    model_key: Choice,
    segment_key: Choice,
    condition: str,
    task: Path | None,
    gender: str,
    allow_missing: bool,
    roots: tuple[Path, ...],
    out: Path,
) -> None:
    """Make a data directory of the telephone sides in NIST SRE08's short2 and short3.

    Audio and keys are found by name anywhere under the ROOTS. The core task is short2-short3,
    which has interviews too.
    """
    release = importing.open_release(roots, out)
    corpus = read_sre08(
        release.require(key, "--key", "NIST_SRE08_short2-short3.trial.key"),
        release.require(model_key, "--model-key", "NIST_SRE08_short2.model.key"),
        release.unless_left_out(segment_key, "--segment-key", "NIST_SRE08_short3.test.segment.key"),
        condition,
    )
    importing.save_corpus(corpus, release, out, allow_missing, task, gender)
