import json
from dataclasses import asdict
from pathlib import Path

import click

from spkv.base.errors import UserError
from spkv.cli.options import INPUT
from spkv.cli.stage import stage
from spkv.evaluation.metrics import PRESETS, measure
from spkv.io.scores import align_scores, read_scores
from spkv.io.trials import read_trials


@stage(example="spkv eval-eer scores.txt data/trials")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with rates as fractions.")
@click.argument("scores", type=INPUT)
@click.argument("trials", type=INPUT)
def command(scores: Path, trials: Path, as_json: bool) -> None:
    """Measure SCORES against labelled TRIALS."""
    key, given = read_trials(trials), read_scores(scores)
    if key.is_target is None:
        raise UserError(f"{trials} has no labels")
    values = given.values[align_scores(given, scores, key, trials)]
    figures = asdict(measure(values, key.is_target, PRESETS["nist2008"]))
    print(json.dumps(figures) if as_json else "\n".join(f"{k:12}{v:g}" for k, v in figures.items()))
