"""NIST SRE04. Each file has one channel: the A or B in its key is a side of the source call."""

from dataclasses import replace
from pathlib import Path

from spkv.base.errors import UserError
from spkv.corpora.ldc.nist_lists import Enrolment, Errors, Keys, assemble, read_index, read_training
from spkv.corpora.ldc.release import Release
from spkv.corpora.ldc.sides import Side, merge_sides
from spkv.corpora.ldc.tables import MICROPHONES, PHONES, read_rows
from spkv.corpora.ldc.task import Corpus

WHOLE_SIDES = ("1side", "3sides", "8sides", "16sides")
_BLANKS_OR_COMMAS = r"[\s,]+"


def read_sre04(
    release: Release,
    key: Path,
    model_key: Path | None,
    index: Path | None,
    handsets: Path | None,
    errors: Errors,
) -> Corpus:
    """Without `model_key` nobody knows who speaks in the training sides, so they are left out."""
    keys = Keys({}, merge_sides(_read_tests(key)))
    training: list[dict[str, list[Side]]] = [{}]
    if model_key:
        training = read_training(release, WHOLE_SIDES, sided=False)
        keys = replace(keys, models=_read_model_key(model_key))
    if handsets:
        training = _with_handsets(training, handsets)
    return assemble(training, keys, read_index(index, sided=False) if index else [], errors)


def _read_tests(path: Path) -> list[Side]:
    sides = []
    for row in read_rows(path):
        row.require_width([11], "the 11 columns of sre04_key-v2.txt")
        if row.word(5, "1s", "10", "30", "1c") == "1s":
            segment = row.segment(row[1], sided=False)
            sides.append(Side(*segment, row.speaker(6), row.gender(7), *row.handset(11, 10)))
    return sides


def _read_model_key(path: Path) -> dict[str, Enrolment]:
    models = {}
    for row in read_rows(path, _BLANKS_OR_COMMAS):
        row.require_width([5], "'model PIN dialect gender condition'")
        row.gender(4)  # shows that the columns are in the expected order
        models[row.model(1)] = Enrolment(row.speaker(2))
    return models


def _with_handsets(
    training: list[dict[str, list[Side]]], path: Path
) -> list[dict[str, list[Side]]]:
    """The layout of NIST's table is not known, so words are recognised in any column."""
    sides = {s.id: s for models in training for members in models.values() for s in members}
    labels = []
    for row in read_rows(path, _BLANKS_OR_COMMAS):
        names = [name for word in row.fields if (name := word.removesuffix(".sph")) in sides]
        phones = [PHONES[word] for word in row.fields if word in PHONES]
        microphones = [MICROPHONES[word] for word in row.fields if word in MICROPHONES]
        if len(phones) == len(microphones) == 1:
            labels += [sides[n]._replace(phone=phones[0], microphone=microphones[0]) for n in names]
    if not labels:
        raise UserError(
            f"{path}: no line has a training segment, a phone and a microphone; rewrite it as "
            "lines such as 'taaf cordless headset'"
        )
    sides |= merge_sides(labels)
    return [
        {model: [sides[side.id] for side in members] for model, members in models.items()}
        for models in training
    ]
