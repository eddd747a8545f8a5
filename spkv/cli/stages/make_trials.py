import logging
import shutil
from pathlib import Path

import click
import numpy as np

from spkv.base.errors import UserError
from spkv.cli.options import InputPath, Number, OutputPath, seed_option
from spkv.cli.stage import stage
from spkv.corpora.splitting import (
    FEWEST_SPEAKERS,
    Task,
    list_speakers,
    make_task,
    recordings_of,
    split_speakers,
    subset,
)
from spkv.io.datadir import read_datadir, write_datadir
from spkv.io.generated import generate_folder
from spkv.io.trials import write_trials

log = logging.getLogger(__name__)


@stage(example="spkv make-trials data/all data/task")
@click.argument("data_dir", type=InputPath(folder=True))
@click.argument("out_dir", type=OutputPath(folder=True))
@click.option(
    "--eval-share",
    type=Number(0, 1, min_open=True),
    default=0.25,
    help="The share of speakers to evaluate on. With 1, there is no train/ and no dev/.",
)
@click.option(
    "--dev-share",
    type=Number(0, 1, max_open=True),
    default=0.15,
    help="The share of speakers for dev/, on which fusion and calibration are learnt.",
)
@click.option(
    "--max-trials",
    type=click.IntRange(8, 20_000_000),
    default=200_000,
    help="Past this many, trials are sampled, with up to a quarter of them targets.",
)
@seed_option
def command(
    data_dir: Path, out_dir: Path, eval_share: float, dev_share: float, max_trials: int, seed: int
) -> None:
    """Split a data directory into what recipes/custom/run.sh takes: train/, enroll/, test/,
    trials and dev/.

    No speaker is in two of training, development and evaluation. No trial pairs two recordings
    of one sitting (utt2sitting), or two genders where spk2gender gives them.
    """
    data, rng = read_datadir(data_dir), np.random.default_rng(seed)
    if not data.utt2spk:
        raise UserError(f"{data_dir} has no utt2spk; trials need to know who speaks")
    if not data.utt2sitting:
        log.warning(f"{data_dir} has no utt2sitting, so each audio file counts as a sitting")
    dev_share = 0 if eval_share == 1 else dev_share
    if eval_share + dev_share > 1:
        raise UserError(
            f"--eval-share and --dev-share add up to {eval_share + dev_share:g}, past 1"
        )
    speakers = list_speakers(data)
    train, dev, evaluation = split_speakers(speakers, eval_share, dev_share, rng)
    task = make_task(data, evaluation, max_trials, rng)
    if not _has_both_classes(task) or (eval_share + dev_share < 1 and len(train) < FEWEST_SPEAKERS):
        usable = sum(len(speaker.sittings) > 1 for speaker in speakers)
        raise UserError(
            f"{data_dir} has {len(speakers)} speakers, {usable} "
            f"of them with two sittings or more; evaluation needs {FEWEST_SPEAKERS} such speakers "
            f"of one gender, and training {FEWEST_SPEAKERS} others (or give --eval-share 1)"
        )
    dev_task = make_task(data, dev, max_trials, rng) if dev else None
    with generate_folder(out_dir, "make-trials") as draft:
        for optional in ("train", "dev"):  # an interrupted run may have left another split's
            shutil.rmtree(draft.path / optional, ignore_errors=True)
        if train:
            write_datadir(draft.path / "train", subset(data, recordings_of(train)))
            log.info(f"training: {len(train)} speakers, {len(recordings_of(train))} recordings")
        if dev_task and _has_both_classes(dev_task):
            _write(draft.path / "dev", dev_task, f"development: {len(dev)} speakers")
        elif dev_share:
            log.warning("too few speakers for dev/, so nothing can be calibrated")
        _write(draft.path, task, f"evaluation: {len(evaluation)} speakers")


def _num_targets(task: Task) -> int:
    assert task.trials.is_target is not None
    return int(task.trials.is_target.sum())


def _has_both_classes(task: Task) -> bool:
    return 0 < _num_targets(task) < len(task.trials)


def _write(folder: Path, task: Task, title: str) -> None:
    write_datadir(folder / "enroll", task.enroll)
    write_datadir(folder / "test", task.test)
    write_trials(folder / "trials", task.trials)
    log.info(f"{title}, {len(task.trials)} trials of which {_num_targets(task)} are targets")
