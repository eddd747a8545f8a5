"""Options that evaluation, plots and fusion share."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from spkv.base.errors import UserError
from spkv.cli.options import INPUT, Number
from spkv.evaluation.metrics import PRESETS
from spkv.io.answer_key import AnswerKey

PROBABILITY = Number(min=1e-9, max=1, max_open=True)
_COST = Number(min=1e-9, max=1e9)


def cost_options(function: Callable[..., None]) -> Callable[..., None]:
    """Give a stage's function `costs`."""

    @click.option(
        "--costs",
        "preset",
        type=click.Choice(list(PRESETS)),
        default="nist2008",
        help="Cmiss, Cfa and Ptarget: 10, 1 and 0.01 for NIST 2004-2008; 1, 1 and 0.001 for 2010.",
    )
    @click.option("--c-miss", type=_COST, help="Cost of a miss, in place of that of --costs.")
    @click.option("--c-fa", type=_COST, help="Cost of a false alarm, likewise.")
    @click.option("--p-target", type=PROBABILITY, help="Prior of a target trial, likewise.")
    @wraps(function)
    def with_costs(preset: str, **parameters: Any) -> None:
        given = {name: parameters.pop(name) for name in ("c_miss", "c_fa", "p_target")}
        changes = {name: value for name, value in given.items() if value is not None}
        function(costs=replace(PRESETS[preset], **changes), **parameters)

    return with_costs


def speaker_options(function: Callable[..., None]) -> Callable[..., None]:
    models = click.option("--model2spk", type=INPUT, help="Lines of 'model speaker'.")
    tests = click.option(
        "--test2spk", type=INPUT, help="Lines of 'test speaker', such as the test set's utt2spk."
    )
    return models(tests(function))


def with_speakers(
    key: AnswerKey, model2spk: Path | None, test2spk: Path | None, needed_for: str
) -> AnswerKey:
    if not (model2spk and test2spk):
        raise UserError(
            f"{needed_for} must know who speaks on both sides of each trial; "
            "give --model2spk and --test2spk"
        )
    return key.with_speaker_maps(model2spk, test2spk)


allow_fitted_option = click.option(
    "--allow-fitted",
    is_flag=True,
    help="Judge a fusion even on trials that it was fitted on, which flatters it.",
)
