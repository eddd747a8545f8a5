import logging
from pathlib import Path

import click
import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.cli.evaluation_options import PROBABILITY, speaker_options, with_speakers
from spkv.cli.options import INPUT, OUTPUT, seed_option
from spkv.cli.stage import pass_lineage, stage
from spkv.evaluation.fusion import assign_folds, fit_calibration, fit_held_out
from spkv.evaluation.speakers import Speakers
from spkv.io.answer_key import AnswerKey, answer_key_of, read_answer_key
from spkv.io.fusion import Folds, Fusion
from spkv.io.lineage import Lineage
from spkv.io.models import save_model
from spkv.io.scores import read_aligned, require_replaceable

log = logging.getLogger(__name__)


@stage(example="spkv train-fusion dev/trials dev/jfa.txt dev/fishervoice.txt fusion.h5")
@click.option("--p-target", type=PROBABILITY, default=0.5, help="The prior at which to fit best.")
@click.option(
    "--folds",
    type=click.IntRange(3, 20),
    help="Split the speakers into this many folds, so that apply-fusion can give each of these "
    "same TRIALS weights that saw neither of its speakers. Needs both speaker maps.",
)
@speaker_options
@seed_option
@click.argument("trials", type=INPUT)
@click.argument("scores", type=INPUT, nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage,
    trials: Path,
    scores: tuple[Path, ...],
    out: Path,
    p_target: float,
    folds: int | None,
    model2spk: Path | None,
    test2spk: Path | None,
    seed: int,
) -> None:
    """Learn to turn the SCORES of labelled TRIALS into a natural-log likelihood ratio, by
    logistic regression. With one score file, this is calibration.

    The ratio is kept within what the numbers of trials can show. Trials with a fallback score are
    left out. Judge the result on other trials, or use --folds.
    """
    require_replaceable(out, "train-fusion")
    key = read_answer_key(trials)
    inputs = read_aligned(scores, key.trials, trials)
    real = np.flatnonzero(~np.any([one.is_fallback for one in inputs], axis=0))
    if not len(real):
        raise UserError(f"all {len(key.trials)} trials in {trials} have a fallback score")
    if left_out := len(key.trials) - len(real):
        log.info(f"leaving out {left_out} trials that have a fallback score")
        key = answer_key_of(key.trials.take(real), trials)
    values = np.array([one.values[real] for one in inputs])
    held_out = None
    if folds:
        key = with_speakers(key, model2spk, test2spk, "--folds")
        held_out = _fit_folds(key, values, p_target, folds, seed)
    fit = fit_calibration(values, key.is_target, p_target)
    terms = " ".join(f"{w:+.4g} * {path}" for w, path in zip(fit.weights, scores, strict=True))
    log.info(f"natural-log likelihood ratio: {fit.offset:.4g} {terms}")
    log.info(
        f"{fit.targets} target and {fit.nontargets} non-target trials keep it between "
        f"{-np.log(fit.targets + 2):.1f} and {np.log(fit.nontargets + 2):.1f}"
    )
    fusion = Fusion(
        fit,
        tuple(one.system for one in inputs),
        tuple(map(str, scores)),
        tuple(key.trials.model_ids),
        tuple(key.trials.test_ids),
        key.trials.models,
        key.trials.tests,
        values[0].astype(np.float32),
        held_out,
    )
    save_model(out, fusion, ",".join(fusion.systems), lineage)


def _fit_folds(key: AnswerKey, values: Array, p_target: float, count: int, seed: int) -> Folds:
    assert key.speakers is not None
    fold_of = assign_folds(key.speakers, key.is_target, count, seed)
    sides = Speakers(fold_of[key.speakers.models], fold_of[key.speakers.tests], count)
    of_models, of_tests = (np.empty(len(ids), np.int8) for ids, _ in key.trials.columns())
    of_models[key.trials.models], of_tests[key.trials.tests] = sides.models, sides.tests
    return Folds(count, of_models, of_tests, fit_held_out(values, key.is_target, p_target, sides))
