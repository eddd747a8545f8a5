"""Training lists, trial indexes and error lists, which are alike from 2004 to 2006."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from spkv.base.errors import UserError, examples
from spkv.corpora.ldc.release import Release
from spkv.corpora.ldc.sides import Side, identified
from spkv.corpora.ldc.tables import read_rows
from spkv.corpora.ldc.task import GENDER_NAMES, Corpus, Trial

log = logging.getLogger(__name__)

# Excerpts and summed calls are left out: they repeat these sides, or hold two speakers.
WHOLE_SIDES = ("1conv4w", "3conv4w", "8conv4w")
CORE_INDEX = ("1conv4w-1conv4w-v2.ndx", "1conv4w-1conv4w*.ndx")  # the revised one first
EVERY_MODEL = "M0000"


class Enrolment(NamedTuple):
    """What a key says of a model."""

    speaker: str
    phone: str = ""
    microphone: str = ""

    def describe(self, side: Side) -> Side:
        return side._replace(**{name: fact for name, fact in self._asdict().items() if fact})


@dataclass(frozen=True)
class Errors:
    """What NIST withdrew from scoring."""

    models: set[str] = field(default_factory=set)
    trials: set[tuple[str, str]] = field(default_factory=set)  # (model or EVERY_MODEL, segment)

    def bars(self, model: str, segment: str) -> bool:
        return (
            model in self.models
            or (model, segment) in self.trials
            or (EVERY_MODEL, segment) in self.trials
        )


@dataclass(frozen=True)
class Keys:
    models: dict[str, Enrolment]
    tests: dict[str, Side]  # whole telephone sides
    answers: dict[tuple[str, str], bool] = field(default_factory=dict)  # else the PINs decide


def read_errors(release: Release, models: Iterable[Path], tests: Iterable[Path]) -> Errors:
    """The lists that are named, together with those under the roots."""
    errors = Errors()
    for path in [*models, *release.matching("model-error*.txt")]:
        log.info("applying %s", path)
        for row in read_rows(path, may_be_empty=True):
            row.require_width([1], "one model a line")
            errors.models.add(row.model(1))
    for path in [*tests, *release.matching("testseg-error*.txt")]:
        log.info("applying %s", path)
        for row in read_rows(path, may_be_empty=True):
            if len(row.fields) < 2:
                raise row.wrong(f"a segment and then models, or {EVERY_MODEL} for all")
            segment, _ = row.segment(row[1], sided=False)
            errors.trials.update((model.upper(), segment) for model in row.fields[1:])
    return errors


def read_models(release: Release, condition: str, sided: bool) -> dict[str, list[Side]]:
    """Each model's sides, from male/CONDITION.trn and female/CONDITION.trn where they exist."""
    models: dict[str, list[Side]] = {}
    for gender, folder in GENDER_NAMES.items():
        path = release.find(f"{folder}/{condition}.trn")
        for row in read_rows(path) if path else ():
            row.require_width([2], "a model and its files, which are parted by commas alone")
            if row.model(1) in models:
                raise row.wrong("each model once")
            files = dict.fromkeys(row[2].rstrip(",").split(","))
            models[row.model(1)] = [Side(*row.segment(f, sided), gender=gender) for f in files]
    return models


def read_index(path: Path, sided: bool) -> list[tuple[str, Side]]:
    """(model, test side with the trial's gender) for each line."""
    trials = {}
    for row in read_rows(path):
        row.require_width((3, 4), f"'model gender segment{' side' if sided else ''}'")
        segment = row.segment(f"{row[3]}:{row[4]}" if row[4] else row[3], sided)
        test = Side(*segment, gender=row.word(2, "m", "f"))
        if (row.model(1), test.id) in trials:
            raise row.wrong("each trial once")
        trials[row.model(1), test.id] = (row.model(1), test)
    log.info("%s: %s trials", path, _by_gender(test for _, test in trials.values()))
    return list(trials.values())


def read_training(
    release: Release, conditions: Iterable[str], sided: bool = True
) -> list[dict[str, list[Side]]]:
    """The models of each condition. The first is the core condition, and must be there."""
    core, *others = conditions
    for folder in GENDER_NAMES.values():
        if not release.matching(f"{folder}/{core}.trn"):
            raise UserError(f"no {folder}/{core}.trn under {release}; name the training release")
    models = [read_models(release, condition, sided) for condition in (core, *others)]
    log.info("%s: %s models", core, _by_gender(sides[0] for sides in models[0].values()))
    return models


def assemble(
    training: list[dict[str, list[Side]]],
    keys: Keys,
    index: list[tuple[str, Side]],
    errors: Errors,
) -> Corpus:
    """Join the lists with the keys. `training` starts with the core condition."""
    listed = {model: sides for models in training for model, sides in models.items()}
    if listed and not listed.keys() & keys.models.keys():
        raise UserError(
            f"none of the {len(listed)} models in the training lists ({examples(listed, 1)}) is "
            f"among the {len(keys.models)} in the key ({examples(keys.models, 1)}); "
            "are they of the same year?"
        )
    labelled = {
        model: [keys.models[model].describe(side) for side in sides]
        for model, sides in listed.items()
        if model in keys.models and keys.models[model].speaker and model not in errors.models
    }
    if unknown := sorted(listed.keys() - labelled.keys() - errors.models):
        log.warning("left out %d models that have no PIN: %s", len(unknown), examples(unknown))
    models = {model: labelled[model] for model in training[0] if model in labelled}
    tests = [side for side in keys.tests.values() if not errors.bars("", side.segment)]
    enrolled = [side for sides in labelled.values() for side in sides]
    # A key may lack the gender of a speaker who has no model; the index has it.
    tested = [test for _, test in index if test.id in keys.tests and not keys.tests[test.id].gender]
    core = {side.id for sides in models.values() for side in sides} | keys.tests.keys()
    trials = list(_label(index, models, keys, errors))
    withdrawn = sum(errors.bars(model, test.segment) for model, test in index)
    if index:
        log.info(
            "of %d trials, the error lists withdraw %d and the keys cannot answer %d",
            len(index),
            withdrawn,
            len(index) - withdrawn - len(trials),
        )
    return Corpus(identified([*enrolled, *tests, *tested]), core, models, trials)


def _label(
    index: list[tuple[str, Side]], models: Mapping[str, list[Side]], keys: Keys, errors: Errors
) -> Iterator[Trial]:
    for model, listed in index:
        test = keys.tests.get(listed.id)
        if model in models and test and test.speaker and not errors.bars(model, test.segment):
            enrolled = models[model][0]
            is_target = keys.answers.get((model, test.id), enrolled.speaker == test.speaker)
            conditions = []
            if enrolled.phone and test.phone:
                same = enrolled.phone == test.phone
                conditions.append("same-phone-type" if same else "different-phone-type")
            yield Trial(model, test._replace(gender=listed.gender), is_target, tuple(conditions))


def _by_gender(sides: Iterable[Side]) -> str:
    counts = Counter(side.gender for side in sides)
    return " and ".join(f"{counts[gender]} {name}" for gender, name in GENDER_NAMES.items())
