"""An evaluation's core task: models, test sides and trials with their answers."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from spkv.base.errors import UserError, examples
from spkv.corpora.ldc.release import Release
from spkv.corpora.ldc.sides import Side, write_sides
from spkv.io.datadir import write_lists
from spkv.io.header import digest_of
from spkv.io.lineage import digest_json

log = logging.getLogger(__name__)

GENDER_NAMES = {"m": "male", "f": "female"}


class Trial(NamedTuple):
    model: str
    test: Side
    is_target: bool
    conditions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Corpus:
    sides: list[Side]  # whole telephone sides whose speakers are known
    core: set[str] = field(default_factory=set)  # ids of the core condition's sides
    models: dict[str, list[Side]] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)


def write_task(folder: Path, corpus: Corpus, release: Release, gender: str) -> None:
    """Write enroll/, test/, trials and conditions, for one gender or for `both`."""
    trials = [t for t in corpus.trials if gender in ("both", corpus.models[t.model][0].gender)]
    targets = sum(trial.is_target for trial in trials)
    if not 0 < targets < len(trials):
        raise UserError(
            f"the keys leave {targets} target and {len(trials) - targets} non-target trials of the "
            f"lists under {release}; are keys and lists of the same year, and all of them given?"
        )
    models = {trial.model: corpus.models[trial.model] for trial in trials}
    enrolled = {side.id: side for sides in models.values() for side in sides}
    tests = {trial.test.id: trial.test for trial in trials}
    needed = {side.segment for side in (enrolled | tests).values()}
    if missing := sorted(f"{segment}.sph" for segment in needed - release.audio.keys()):
        raise UserError(
            f"{len(missing)} of the {len(needed)} files that the trials need are not under "
            f"{release} ({examples(missing)}); name both the training and the test release"
        )
    # Without its trials the folder is plainly unfinished, should this be killed half-way.
    (folder / "trials").unlink(missing_ok=True)
    write_sides(folder / "enroll", enrolled.values(), release, models)
    write_sides(folder / "test", tests.values(), release)
    labelled = [(t.model, t.test.id, "target" if t.is_target else "nontarget") for t in trials]
    conditions = [(t.model, t.test.id, name) for t in trials for name in t.conditions]
    write_lists(folder, {"trials": labelled, "conditions": conditions or None})
    counts = Counter((models[trial.model][0].gender, trial.is_target) for trial in trials)
    for key, name in GENDER_NAMES.items():
        log.info(
            "%s: %d target and %d non-target trials", name, counts[key, True], counts[key, False]
        )


def task_digest(folder: Path) -> str:
    """Covers what `write_task` writes, so that train/ may be added beside it."""
    parts = [folder / name for name in ("enroll", "test", "trials", "conditions")]
    return digest_json([part.exists() and digest_of(part) for part in parts])
