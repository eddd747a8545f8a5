from pathlib import Path

import click

from spkv.cli.options import Number, OutputPath, seed_option
from spkv.cli.stage import progress, stage
from spkv.corpora.synthetic import NOTICE, PartSize, synthesize_part
from spkv.corpora.task import write_task
from spkv.io.generated import digest_generated, generate_folder

PEOPLE = click.IntRange(2, 10_000)
RECORDINGS = click.IntRange(1, 1000)
SECONDS = Number(0.5, 600)


@stage(example="spkv synthesize-voices --train-speakers 20 --eval-speakers 10 voices")
@click.option("--train-speakers", type=PEOPLE, default=40, help="Men and women by turns.")
@click.option("--train-recordings", type=RECORDINGS, default=6, help="Of each speaker.")
@click.option("--train-seconds", type=SECONDS, default=6.0, help="Length of each.")
@click.option("--eval-speakers", type=PEOPLE, default=20, help="Other people, for the trials.")
@click.option("--enroll-recordings", type=RECORDINGS, default=2, help="Each becomes a model.")
@click.option("--enroll-seconds", type=SECONDS, default=10.0, help="Length of each.")
@click.option("--test-recordings", type=RECORDINGS, default=4, help="Of each speaker.")
@click.option("--test-seconds", type=SECONDS, default=4.0, help="Length of each.")
@seed_option
@click.argument("out_dir", type=OutputPath(folder=True, digest=digest_generated))
def command(
    train_speakers: int,
    train_recordings: int,
    train_seconds: float,
    eval_speakers: int,
    enroll_recordings: int,
    enroll_seconds: float,
    test_recordings: int,
    test_seconds: float,
    seed: int,
    out_dir: Path,
) -> None:
    """Make a verification task of synthetic male and female voices, at 8 kHz.

    OUT_DIR gets train/, enroll/, test/ and same-gender trials, ready for recipes/custom/run.sh.
    It is for trying the toolkit; error rates on it say nothing about real speech.
    """
    sizes = {
        "train": PartSize(train_speakers, train_recordings, train_seconds),
        "enroll": PartSize(eval_speakers, enroll_recordings, enroll_seconds),
        "test": PartSize(eval_speakers, test_recordings, test_seconds),
    }
    with generate_folder(out_dir, "synthesize-voices") as draft:
        parts = {}
        for part, size in sizes.items():
            recordings = synthesize_part(draft, part, size, seed)
            parts[part] = list(progress(recordings, size.speakers * size.recordings, part))
        write_task(draft.path, parts, NOTICE)
