from pathlib import Path

import click
import numpy as np

from spkv.cli.options import INPUT, OUTPUT, InputPath
from spkv.cli.stage import pass_lineage, stage
from spkv.io.lineage import Lineage, digest_json
from spkv.io.scores import Scores, align_scores, read_scores, write_scores


@stage(example="spkv apply-fusion equal jfa.txt fishervoice.txt fused.txt")
@click.option("--standardize", is_flag=True, help="Scale each system by its own scores' spread.")
@click.argument("fusion", type=InputPath(words=("equal",)))
@click.argument("scores", type=INPUT, nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(
    lineage: Lineage, fusion: Path | str, scores: tuple[Path, ...], out: Path, standardize: bool
) -> None:
    """Fuse SCORES."""
    inputs = [read_scores(path) for path in scores]
    trials = inputs[0].trials
    pairs = zip(inputs, scores, strict=True)
    values = np.array([one.values[align_scores(one, p, trials, scores[0])] for one, p in pairs])
    if standardize:
        values = (values - values.mean(1, keepdims=True)) / values.std(1, keepdims=True)
    fused = Scores(
        trials,
        values.mean(axis=0),
        "fusion-" + digest_json([one.system for one in inputs])[:12],
        frozenset().union(*(one.fallback_models for one in inputs)),
        frozenset().union(*(one.fallback_tests for one in inputs)),
    )
    write_scores(out, fused, lineage)
