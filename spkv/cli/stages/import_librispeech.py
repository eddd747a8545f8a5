import logging
from functools import partial
from pathlib import Path
from typing import Any

import click

from spkv.base.errors import UserError
from spkv.base.parallel import parallel_map
from spkv.cli.comma_list import CommaList
from spkv.cli.options import COUNT, InputPath, Number, OutputPath, seed_option
from spkv.cli.stage import progress, stage
from spkv.corpora import librispeech
from spkv.corpora.librispeech_download import SMALL_PARTS
from spkv.corpora.task import Recording, write_task
from spkv.io.generated import digest_generated, generate_folder

log = logging.getLogger(__name__)

PARTS = CommaList(click.Choice(librispeech.PARTS))
SECONDS = Number(1, 100_000)


@stage(example="spkv import-librispeech --evaluate test-clean LibriSpeech data/libri")
@click.argument("corpus", type=InputPath(folder=True, digest=librispeech.digest_corpus))
@click.argument("out_dir", type=OutputPath(folder=True, digest=digest_generated))
@click.option("--evaluate", type=PARTS, default="test-clean,test-other", help="Parts for trials.")
@click.option(
    "--train",
    type=PARTS,
    help="Default: the other dev and test parts and train-clean-100, where present.",
)
@click.option("--chapter-seconds", type=SECONDS, default=150.0, help="Use this much of a chapter.")
@click.option("--train-seconds", type=SECONDS, default=20.0, help="Rough length of a recording.")
@click.option("--enroll-seconds", type=SECONDS, default=30.0, help="Length of an enrolment.")
@click.option("--test-seconds", type=SECONDS, default=10.0, help="Length of a test.")
@click.option("--impostors", type=COUNT, default=300, help="Most non-target trials for a model.")
@click.option(
    "--sample-frequency", type=click.IntRange(8000, 16000), default=8000, help="Of the output, Hz."
)
@seed_option
def command(
    corpus: Path,
    out_dir: Path,
    evaluate: tuple[str, ...],
    train: tuple[str, ...] | None,
    impostors: int,
    seed: int,
    **lengths: Any,
) -> None:
    """Cut LibriSpeech into a verification task.

    OUT_DIR gets train/, enroll/, test/, their audio and trials. No training speaker is evaluated,
    trials are within a gender, and a target trial's two sides come from different chapters.
    """
    root = librispeech.find_root(corpus)
    usual = (part for part in (*SMALL_PARTS, "train-clean-100") if (root / part).is_dir())
    train = train or tuple(part for part in usual if part not in evaluate)
    if not train or set(train) & set(evaluate):
        raise UserError(
            f"training needs parts of {root} other than those evaluated ({', '.join(evaluate)}), "
            f"found {', '.join(train) or 'none'}; change --train or --evaluate"
        )
    chapters = librispeech.find_chapters(root, train, evaluate)
    with generate_folder(out_dir, "import-librispeech") as draft:
        cut = partial(librispeech.cut_chapter, draft, librispeech.Cutting(**lengths))
        parts: dict[str, list[Recording]] = {"train": [], "enroll": [], "test": []}
        for recordings in progress(parallel_map(cut, chapters), len(chapters), "chapters"):
            for role, recording in recordings:
                parts[role].append(recording)
        for role, members in parts.items():
            if not members:
                raise UserError(f"no chapter gives a recording for {role}; lower --{role}-seconds")
            people = len({member.person for member in members})
            log.info(f"{role}: {len(members)} recordings of {people} readers")
        write_task(draft.path, parts, librispeech.NOTICE, impostors, seed)
