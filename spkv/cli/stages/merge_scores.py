from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from spkv.base.errors import UserError
from spkv.cli.options import INPUT, OUTPUT
from spkv.cli.stage import pass_lineage, stage
from spkv.io.archive_writer import order_shards
from spkv.io.header import find_header
from spkv.io.lineage import Lineage
from spkv.io.scores import (
    FITTED_NOTES,
    RATIOS_NOTE,
    Scores,
    read_scores,
    require_replaceable,
    write_scores,
)
from spkv.io.trials import Trials, read_trials


@stage(example="spkv merge-scores data/trials female-scores.txt male-scores.txt scores.txt")
@click.argument("trials", type=INPUT)
@click.argument("scores", type=INPUT, nargs=-1, required=True)
@click.argument("out", type=OUTPUT)
@pass_lineage
def command(lineage: Lineage, trials: Path, scores: tuple[Path, ...], out: Path) -> None:
    """Gather the score of each of TRIALS, in that order, from shards or from separate systems
    such as one for each gender.

    Each trial must be in exactly one of SCORES. Scores of other trials are dropped.
    """
    merge_scores(trials, scores, out, lineage)


def merge_scores(trials: Path, scores: Sequence[Path], out: Path, lineage: Lineage) -> None:
    require_replaceable(out, "merge-scores")
    listed = read_trials(trials)
    order_shards([header for path in scores if (header := find_header(path))])
    parts = [read_scores(path) for path in scores]
    values, sources = np.zeros(len(listed)), np.full(len(listed), -1)
    for index, part in enumerate(parts):
        positions = part.trials.locate(listed)
        found = np.flatnonzero(positions >= 0)
        if len(twice := found[sources[found] >= 0]):
            raise UserError(
                f"{len(twice)} trials are in both {scores[sources[twice[0]]]} and "
                f"{scores[index]}: {listed.names(twice)}"
            )
        values[found], sources[found] = part.values[positions[found]], index
    if len(missing := np.flatnonzero(sources < 0)):
        raise UserError(
            f"{len(missing)} of the {len(listed)} trials in {trials} are in none of the "
            f"{len(scores)} score files: {listed.names(missing)}"
        )
    fitted = {n: sorted({i for p in parts for i in p.notes.get(n, ())}) for n in FITTED_NOTES}
    notes = parts[0].notes | {name: ids for name, ids in fitted.items() if ids}
    for claim in notes.keys() & {"calibrated", RATIOS_NOTE}:
        notes[claim] = all(part.notes.get(claim) for part in parts)
    merged = Scores(
        Trials(listed.model_ids, listed.test_ids, listed.models, listed.tests),
        values,
        "+".join(sorted({part.system for part in parts})),
        frozenset().union(*(part.fallback_models for part in parts)),
        frozenset().union(*(part.fallback_tests for part in parts)),
        notes,
    )
    write_scores(out, merged, lineage)
