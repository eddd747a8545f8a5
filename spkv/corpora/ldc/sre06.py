"""NIST SRE06, which reuses speakers and files of SRE05."""

import logging
from dataclasses import replace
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
from spkv.corpora.ldc.sides import Side, merge_sides
from spkv.corpora.ldc.tables import read_rows
from spkv.corpora.ldc.task import Corpus

log = logging.getLogger(__name__)

Pair = tuple[str, str]

_SRE05_INITIALS = ("j", "n")


def read_sre06(
    release: Release, key: Path | None, model_key: Path, index: Path | None, errors: Errors
) -> Corpus:
    """Without `key` nobody knows who speaks in the test sides, so they are left out."""
    training = read_training(release, WHOLE_SIDES)
    tests, answers, bad = _read_test_key(key) if key else ([], {}, set())
    corpus = assemble(
        training,
        Keys(_read_model_key(model_key), merge_sides(tests), answers),
        read_index(index, sided=True) if index else [],
        replace(errors, trials=errors.trials | bad),
    )
    # An edition may leave the reused files on the SRE05 discs.
    sides = [
        side
        for side in corpus.sides
        if side.segment in release.audio or not side.segment.startswith(_SRE05_INITIALS)
    ]
    if elsewhere := len(corpus.sides) - len(sides):
        log.info("left out %d sides whose audio is in the SRE05 release", elsewhere)
    return replace(corpus, sides=sides)


def _read_model_key(path: Path) -> dict[str, Enrolment]:
    models = {}
    for row in read_rows(path):
        row.require_width((7, 10), "the 7 or 10 columns of sre06_model_key*.txt")
        row.gender(4)  # shows that the columns are in the expected order
        models[row.model(1)] = Enrolment(row.speaker(3), *row.handset(8, 9))
    return models


def _read_test_key(path: Path) -> tuple[list[Side], dict[Pair, bool], set[Pair]]:
    """The whole telephone sides, each trial's answer, and the (model, segment) of bad trials."""
    tests: dict[tuple[str, ...], Side] = {}
    answers, bad = {}, set()
    for row in read_rows(path):
        if row[2] != "1conv4w" and len(row.fields) >= 16:
            continue
        row.require_width([16], "the 16 columns of sre06_test_seg_key_v*.txt")
        # A side is described again for each model that it meets.
        if not (test := tests.get(description := (*row.fields[:7], row[12], row[13]))):
            segment = row.segment(f"{row[1]}:{row[7]}", sided=True)
            test = Side(*segment, row.speaker(5), row.gender(6), *row.handset(12, 13))
            tests[description] = test
        if (answer := row.word(16, "target", "nontarget", "bad")) == "bad":
            bad.add((row.model(10), test.segment))
        answers[row.model(10), test.id] = answer == "target"
    return list(tests.values()), answers, bad
