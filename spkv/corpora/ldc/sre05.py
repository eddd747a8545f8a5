"""NIST SRE05. Its key is no trial list: each line ties a test side to a model of its speaker."""

from pathlib import Path

from spkv.corpora.ldc.nist_lists import (
    WHOLE_SIDES,
    Enrolment,
    Errors,
    Keys,
    assemble,
    read_index,
    read_training,
)
from spkv.corpora.ldc.release import Release
from spkv.corpora.ldc.sides import Side, agreed, merge_sides
from spkv.corpora.ldc.tables import is_absent, read_rows
from spkv.corpora.ldc.task import Corpus


def read_sre05(release: Release, key: Path, index: Path | None, errors: Errors) -> Corpus:
    """Only `index` tells whole test sides from excerpts, so without it they are left out."""
    training = read_training(release, WHOLE_SIDES)
    trials = read_index(index, sided=True) if index else []
    whole = {test.id for _, test in trials}
    mentions: dict[str, set[Enrolment]] = {}
    tests = []
    for row in read_rows(key):
        # Columns 14 and up concern one-conversation training.
        row.require_width((13, 21, 22, 23), "the 21 to 23 columns of sre05-key-v7b.txt")
        speaker, model = row.speaker(6), row.model(1)
        handset = row.handset(21, 19) if model in training[0] else ()
        mentions.setdefault(model, set()).add(Enrolment(speaker, *handset))
        if is_absent(row[2]) or is_absent(row[5]):
            continue
        if row.word(5, "a", "b", "x1", "x2") in ("a", "b"):
            segment = row.segment(f"{row[2]}:{row[5]}", sided=True)
            tests.append(Side(*segment, speaker, row.gender(9), *row.handset(17, 15)))
    models = {
        model: Enrolment(*map(agreed, zip(*found, strict=True)))
        for model, found in mentions.items()
    }
    keys = Keys(models, merge_sides(test for test in tests if test.id in whole))
    return assemble(training, keys, trials, errors)
