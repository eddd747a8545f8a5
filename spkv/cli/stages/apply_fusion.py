import logging
from pathlib import Path

import click
import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.cli.options import INPUT, OUTPUT, InputPath
from spkv.cli.stage import pass_lineage, stage
from spkv.evaluation.fusion import impostor_scale
from spkv.io.fusion import Fusion
from spkv.io.lineage import Lineage, digest_json
from spkv.io.models import load_model
from spkv.io.scores import (
    FITTED_NOTES,
    RATIOS_NOTE,
    Scores,
    read_scores,
    require_replaceable,
    write_scores,
)

log = logging.getLogger(__name__)

WIDEST_RATIO = 5  # of spreads; past it the plain mean is in effect the widest system alone
TRIALS_TO_TELL_SPREAD = 100


@stage(example="spkv apply-fusion equal jfa.txt fishervoice.txt fused.txt")
@click.option(
    "--standardize",
    is_flag=True,
    help="With 'equal': first centre and scale each system by its own scores in this file. "
    "A trial's score then depends on the other trials.",
)
@click.argument("fusion", type=InputPath(words=("equal",)))
@click.argument("scores", type=INPUT, nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage, fusion: Path | str, scores: tuple[Path, ...], out: Path, standardize: bool
) -> None:
    """Calibrate or fuse SCORES, which are joined by id, into natural-log likelihood ratios.

    FUSION is a file from train-fusion, or the word 'equal' where there are no labelled trials.
    That takes the mean, which is no likelihood ratio and needs scores on one scale, as PLDA and
    'score --norm' give. A trial with a fallback score in any input stays a fallback trial; a
    trained fusion gives it 0, which favours neither answer.
    """
    require_replaceable(out, "apply-fusion")
    inputs = _read_same_trials(scores)
    trials, values = inputs[0].trials, np.array([one.values for one in inputs])
    fallback = np.any([one.is_fallback for one in inputs], axis=0)
    fitted = np.any([one.is_fitted for one in inputs], axis=0)
    systems = [one.system for one in inputs]
    if isinstance(fusion, Path):
        if standardize:
            raise UserError(f"{fusion} has its own scales; --standardize goes with 'equal'")
        model, header = load_model(fusion, Fusion)
        model.require_inputs(fusion, scores, systems)
        fused, method = np.where(fallback, 0, model.apply(trials, values)), header.digest
        fitted |= model.was_fitted_on(trials, values) & ~fallback
    else:
        # Ratios share a scale whatever their spreads: narrow ones are a weak system's.
        as_given = not standardize and all(one.notes.get(RATIOS_NOTE) for one in inputs)
        fused = values.mean(axis=0) if as_given else _mean(values, fallback, standardize, scores)
        method = f"equal {standardize}"
    notes: dict[str, object] = {"calibrated": isinstance(fusion, Path)}
    if fitted.any():
        log.warning(f"the weights were fitted on {fitted.sum()} of these trials; judge on others")
        seen = trials.take(np.flatnonzero(fitted))
        notes |= zip(FITTED_NOTES, (seen.model_ids, seen.test_ids), strict=True)
    result = Scores(
        trials,
        fused,
        "fusion-" + digest_json([method, sorted(systems)])[:12],
        frozenset().union(*(one.fallback_models for one in inputs)),
        frozenset().union(*(one.fallback_tests for one in inputs)),
        notes,
    )
    write_scores(out, result, lineage)


def _read_same_trials(paths: tuple[Path, ...]) -> list[Scores]:
    inputs = [first := read_scores(paths[0])]
    for path in paths[1:]:
        other = read_scores(path)
        if len(other.trials) > len(first.trials):
            first.aligned(paths[0], other.trials, path)  # names what the first lacks
        inputs.append(other.aligned(path, first.trials, paths[0]))
    return inputs


def _mean(values: Array, fallback: Array, standardize: bool, paths: tuple[Path, ...]) -> Array:
    real = values[:, ~fallback]
    if real.shape[1] < (2 if standardize else TRIALS_TO_TELL_SPREAD):
        if standardize:
            raise UserError(f"--standardize needs several trials; {paths[0]} has {real.shape[1]}")
        return values.mean(axis=0)
    centres, spreads = impostor_scale(real)
    widest, narrowest = spreads.argmax(), spreads.argmin()
    if not spreads[narrowest]:
        raise UserError(f"all {real.shape[1]} scores in {paths[narrowest]} are equal; leave it out")
    if standardize:
        return np.where(fallback, 0, ((values - centres[:, None]) / spreads[:, None]).mean(axis=0))
    if (ratio := spreads[widest] / spreads[narrowest]) > WIDEST_RATIO:
        raise UserError(
            f"the scores in {paths[widest]} spread {ratio:.0f} times as wide as those in "
            f"{paths[narrowest]} and would drown them; make both with 'score --norm', use "
            "train-fusion, or give --standardize to scale each by its own scores"
        )
    return values.mean(axis=0)
