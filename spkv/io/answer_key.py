"""What evaluation may know of the trials: answers, speakers, genders, channels, conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.evaluation.speakers import Speakers
from spkv.io.datadir import DataDir, read_datadir, require_among
from spkv.io.lists import read_lines, read_map
from spkv.io.scores import Scores
from spkv.io.tables import read_table
from spkv.io.trials import Trials, read_trials

# NIST's keys have a few wrong speakers. More than this means that the maps use different names.
MOST_DISAGREEMENT = 0.05
SEVERAL_CHANNELS = "(several)"

Groups = dict[str, Array]  # name -> positions of trials


@dataclass(frozen=True)
class AnswerKey:
    path: Path
    trials: Trials
    is_target: Array  # holds both classes
    speakers: Speakers | None = None
    groups: Groups = field(default_factory=dict)  # genders, conditions, same or other channel
    channel_pairs: dict[tuple[str, str], Array] = field(default_factory=dict)
    notice: str = ""  # to show with every figure

    def align(self, scores: Scores, path: Path, allow_fitted: bool = False) -> Scores:
        """The scores of these trials, in their order, provided that judging them is fair."""
        aligned = scores.aligned(path, self.trials, self.path)
        if not allow_fitted and (fitted := aligned.is_fitted.sum()):
            raise UserError(
                f"the fusion behind {path} was fitted on {fitted} of the {len(self.trials)} trials "
                f"in {self.path}, so they would flatter it; judge it on other trials, or use "
                "train-fusion --folds"
            )
        return aligned

    def with_speaker_maps(self, model2spk: Path, test2spk: Path) -> "AnswerKey":
        maps = read_map(model2spk, "model speaker"), read_map(test2spk, "test speaker")
        return self._with_speakers(*maps, model2spk, test2spk)

    def with_speakers_of(self, data: Path) -> "AnswerKey":
        enroll, test = read_datadir(data / "enroll"), read_datadir(data / "test")
        model2spk = _of_models(enroll, enroll.utt2spk) | enroll.model2spk
        sources = data / "enroll" / "model2spk", data / "test" / "utt2spk"
        return self._with_speakers(model2spk, test.utt2spk, *sources)

    def with_groups_of(self, data: Path) -> "AnswerKey":
        """Add DATA's notice, and the breakdowns that its lists allow."""
        key = replace(self, notice=read_notice(data))
        if all((data / part / "wav.scp").exists() for part in ("enroll", "test")):
            key = key._with_groups(read_datadir(data / "enroll"), read_datadir(data / "test"))
        return key.with_conditions(data / "conditions") if (data / "conditions").exists() else key

    def with_conditions(self, path: Path) -> "AnswerKey":
        """Lines of `model test condition`. Lines for other trials are ignored."""
        models, tests, conditions = read_table(path, (3,), "model test condition").columns
        listed = Trials.from_columns(models, tests)
        positions = self.trials.locate(listed)
        if (positions < 0).all():
            raise UserError(
                f"none of the {len(listed)} lines of {path} ({listed.name(0)!r}) is among the "
                f"{len(self.trials)} trials in {self.path} ({self.trials.name(0)!r})"
            )
        lines = _positions_by(np.where(positions < 0, -1, conditions.indices))
        named = {conditions.words[number]: np.unique(positions[at]) for number, at in lines.items()}
        return replace(self, groups=self.groups | {name: named[name] for name in sorted(named)})

    def _with_groups(self, enroll: DataDir, test: DataDir) -> "AnswerKey":
        trials, groups = self.trials, dict(self.groups)
        names, genders = _number(trials.model_ids, _of_models(enroll, enroll.genders()))
        if len(names) > 1:
            for number, chosen in _positions_by(genders[trials.models]).items():
                groups["male" if names[number] == "m" else "female"] = chosen
        enrolled = _of_models(enroll, enroll.utt2channel, SEVERAL_CHANNELS)
        model_names, models = _number(trials.model_ids, enrolled)
        test_names, tests = _number(trials.test_ids, test.utt2channel)
        models, tests = models[trials.models], tests[trials.tests]
        codes = np.where((models < 0) | (tests < 0), -1, models * np.int64(len(test_names)) + tests)
        pairs = {
            (model_names[code // len(test_names)], test_names[code % len(test_names)]): chosen
            for code, chosen in _positions_by(codes).items()
        }
        same = [chosen for (first, second), chosen in pairs.items() if first == second]
        other = [chosen for (first, second), chosen in pairs.items() if first != second]
        if same and other:
            groups |= {"same channel": np.concatenate(same), "other channel": np.concatenate(other)}
        return replace(self, groups=groups, channel_pairs=pairs if len(pairs) > 1 else {})

    def _with_speakers(
        self, of_models: Mapping[str, str], of_tests: Mapping[str, str], *sources: Path
    ) -> "AnswerKey":
        trials = self.trials
        require_among(trials.model_ids, self.path, of_models, sources[0])
        require_among(trials.test_ids, self.path, of_tests, sources[1])
        people = [of_models[m] for m in trials.model_ids] + [of_tests[t] for t in trials.test_ids]
        names, numbers = _number(people, dict(zip(people, people, strict=True)))
        models, tests = np.split(numbers, [len(trials.model_ids)])
        speakers = Speakers(models[trials.models], tests[trials.tests], len(names))
        odd = np.flatnonzero(self.is_target & (speakers.models != speakers.tests))
        if len(odd) > MOST_DISAGREEMENT * self.is_target.sum():
            raise UserError(
                f"{len(odd)} target trials in {self.path} ({trials.names(odd)}) have one speaker "
                f"in {sources[0]} and another in {sources[1]}; give each person one name in both"
            )
        return replace(self, speakers=speakers)


def read_answer_key(path: Path) -> AnswerKey:
    return answer_key_of(read_trials(path), path)


def read_notice(data: Path) -> str:
    path = data / "notice"
    return " ".join(line for _, line in read_lines(path)) if path.exists() else ""


def answer_key_of(trials: Trials, path: Path) -> AnswerKey:
    if trials.is_target is None:
        raise UserError(
            f"none of the {len(trials)} trials in {path} has a label; "
            "expected lines of 'model test target|nontarget'"
        )
    if (targets := int(trials.is_target.sum())) in (0, len(trials)):
        raise UserError(
            f"{path} has {targets} target and {len(trials) - targets} non-target trials (such as "
            f"{trials.name(0)!r}); both kinds are needed"
        )
    return AnswerKey(path, trials, trials.is_target)


def _of_models(
    enroll: DataDir, of_recordings: Mapping[str, str], if_several: str | None = None
) -> dict[str, str]:
    """What a model's recordings have in common. A trial may also name a recording as its model."""
    known = dict(of_recordings)
    for model, recordings in enroll.models().items():
        values = {of_recordings[name] for name in recordings if name in of_recordings}
        if value := if_several if len(values) > 1 else next(iter(values), None):
            known[model] = value
    return known


def _number(ids: list[str], values: Mapping[str, str]) -> tuple[list[str], Array]:
    """The ids' sorted distinct values, and each id's position among them; -1 if it has none."""
    names = sorted({values[name] for name in ids if name in values})
    number_of: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    return names, np.array([number_of.get(values.get(name), -1) for name in ids], np.int32)


def _positions_by(numbers: Array) -> dict[int, Array]:
    """Where each number other than -1 occurs."""
    order = np.argsort(numbers, kind="stable").astype(np.int32)
    parts = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return {int(numbers[part[0]]): part for part in parts if numbers[part[0]] >= 0}
