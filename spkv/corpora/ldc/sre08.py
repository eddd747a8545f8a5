"""NIST SRE08's short2-short3 task. Its keys hold all that its lists and its index do."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from spkv.base.errors import UserError, examples
from spkv.corpora.ldc.sides import Side, identified, merge_sides
from spkv.corpora.ldc.tables import Row, mixer_speaker, read_csv_rows
from spkv.corpora.ldc.task import Corpus, Trial

log = logging.getLogger(__name__)

CONDITIONS = range(1, 9)
_TRIAL_HEADER = ["model_id", "test_id", "channel", "trial_status", *(f"is_{n}" for n in CONDITIONS)]
_MODEL_HEADER = [
    "model_id",
    "sex",
    "segment_id:channel",
    "speaker_id",
    "speech_type",
    "channel_type",
]
# The keys may have the odd mistake. If more PINs than this disagree, a column was misread.
_DISAGREEING_SHARE = 0.05


def read_sre08(key: Path, model_key: Path, segment_key: Path | None, condition: str) -> Corpus:
    """`condition` is a number or `all`. It is chosen by NIST's flag, never by channel type: the
    flag of condition 6 leaves out many telephone target trials."""
    models, calls = _read_model_key(model_key)
    trials = _read_trial_key(key, models, model_key)
    tests = merge_sides(trial.test for trial in trials)
    if segment_key:
        speakers, test_calls = _read_segment_key(segment_key)
        _require_agreement(tests, speakers, segment_key)
        tests = {
            name: side._replace(speaker=side.speaker or speakers.get(name, ""))
            for name, side in tests.items()
        }
        calls += [side for side in tests.values() if side.id in test_calls]
    if unknown := [name for name, side in tests.items() if not side.speaker]:
        log.warning(
            "%d test sides have no PIN, so each counts as a speaker of its own, who cannot be "
            "kept out of training data: %s",
            len(unknown),
            examples(unknown),
        )
        tests |= {name: tests[name]._replace(speaker=f"unknown-{name}") for name in unknown}
    chosen = [
        trial._replace(test=tests[trial.test.id]._replace(gender=trial.test.gender))
        for trial in trials
        if condition == "all" or f"condition-{condition}" in trial.conditions
    ]
    return Corpus(identified(calls), {side.id for side in calls}, models, chosen)


def _read_model_key(path: Path) -> tuple[dict[str, list[Side]], list[Side]]:
    """The models, and those of their sides that are telephone calls."""
    models, calls = {}, []
    for row in _rows_under(_MODEL_HEADER, path):
        side = Side(*row.segment(row[3], sided=True), row.speaker(4), row.word(2, "m", "f"))
        if not side.speaker or row.model(1) in models:
            raise row.wrong("each model once, with a PIN in column 4")
        models[row.model(1)] = [side]
        if _is_telephone(row.word(5, "interview", "phonecall"), row[6]):
            calls.append(side)
    return models, calls


def _read_trial_key(path: Path, models: dict[str, list[Side]], model_key: Path) -> list[Trial]:
    """A test side gets its speaker from its target trials."""
    trials = {}
    conditions: dict[tuple[str, ...], tuple[str, ...]] = {}  # few patterns of flags occur
    for row in _rows_under(_TRIAL_HEADER, path):
        if (model := row.model(1)) not in models:
            raise row.wrong(f"a model of {model_key}")
        is_target = row.word(4, "target", "nontarget") == "target"
        enrolled = models[model][0]
        segment = row.segment(f"{row[2]}:{row[3]}", sided=True)
        test = Side(*segment, enrolled.speaker if is_target else "", enrolled.gender)
        if (flags := tuple(row.fields[4:])) not in conditions:
            holding = (n for n in CONDITIONS if row.word(4 + n, "y", "n") == "y")
            conditions[flags] = tuple(f"condition-{n}" for n in holding)
        if (model, segment) in trials:
            raise row.wrong("each trial once")
        trials[model, segment] = Trial(model, test, is_target, conditions[flags])
    return list(trials.values())


def _read_segment_key(path: Path) -> tuple[dict[str, str], set[str]]:
    """Each side's speaker, and the sides that are telephone calls."""
    speakers, calls = {}, set()
    for row in islice(read_csv_rows(path), 1, None):
        people = [person.split(":") for person in row[6].split()]
        if len(people) not in (1, 2) or min(map(len, people)) < 2:
            raise row.wrong(
                "PIN:channel:language for each side in column 6 (or give '--segment-key none')"
            )
        segment, _ = row.segment(row[1], sided=False)
        for side, (pin, channel, *_) in zip("ab", people, strict=False):
            name = Side(segment, side).id
            speakers[name] = "" if pin.startswith("n") else mixer_speaker(pin)
            if _is_telephone(row[4], channel):
                calls.add(name)
    return speakers, calls


def _require_agreement(tests: dict[str, Side], speakers: dict[str, str], path: Path) -> None:
    known = {name: side.speaker for name, side in tests.items() if side.speaker}
    differing = [name for name, speaker in known.items() if speakers.get(name) != speaker]
    if len(differing) > _DISAGREEING_SHARE * len(known):
        raise UserError(
            f"{path}: for {len(differing)} of the {len(known)} sides in target trials "
            f"({examples(differing)}), column 6 does not give the model's PIN; "
            "'--segment-key none' does without this file"
        )


def _rows_under(header: list[str], path: Path) -> Iterator[Row]:
    for position, row in enumerate(read_csv_rows(path)):
        if position:
            yield row
        elif row.fields[: len(header)] != header:
            raise row.wrong(f"the header {','.join(header)}")


def _is_telephone(speech_type: str, channel_type: str) -> bool:
    """Some calls were recorded by a room microphone."""
    return speech_type == "phonecall" and not channel_type.startswith("mic")
