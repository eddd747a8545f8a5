"""Splitting one labelled corpus into training speakers and verification tasks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from spkv.base.arrays import Array
from spkv.io.datadir import DataDir
from spkv.io.trials import Trials

FEWEST_SPEAKERS = 2  # of one gender, or there is no non-target trial


@dataclass(frozen=True)
class Speaker:
    name: str
    gender: str  # empty where genders are not given
    sittings: dict[str, list[str]]  # each one's recordings


@dataclass(frozen=True)
class Task:
    enroll: DataDir
    test: DataDir
    trials: Trials


def list_speakers(data: DataDir) -> list[Speaker]:
    """Without utt2sitting, segments of one file are a sitting, or else each recording is."""
    sittings: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    genders, gender_of = data.genders(), {}
    for name in sorted(data.ids):
        source = data.segments[name].source if data.segments else name
        sittings[data.utt2spk[name]][data.utt2sitting.get(name, source)].append(name)
        gender_of[data.utt2spk[name]] = genders.get(name, "")
    return [Speaker(name, gender_of[name], sittings[name]) for name in sorted(sittings)]


def recordings_of(speakers: Iterable[Speaker]) -> list[str]:
    return [name for speaker in speakers for names in speaker.sittings.values() for name in names]


def split_speakers(
    speakers: list[Speaker], eval_share: float, dev_share: float, rng: np.random.Generator
) -> tuple[list[Speaker], list[Speaker], list[Speaker]]:
    """(training, development, evaluation) speakers, with the same shares of each gender.

    Speakers with one sitting give no target trial, so they are the first to go to training.
    """
    train, dev, evaluation = [], [], []
    for gender in sorted({speaker.gender for speaker in speakers}):
        group = [
            speakers[i] for i in rng.permutation(len(speakers)) if speakers[i].gender == gender
        ]
        group.sort(key=lambda speaker: len(speaker.sittings) < 2)
        usable = sum(len(speaker.sittings) > 1 for speaker in group)
        num_eval = max(FEWEST_SPEAKERS, round(eval_share * len(group)))
        num_dev = round(dev_share * len(group))
        if num_eval + num_dev > usable:
            num_dev = int(usable * dev_share / (eval_share + dev_share))
        if num_dev < FEWEST_SPEAKERS:
            num_dev = 0
        if eval_share + dev_share >= 1:
            num_eval = len(group) - num_dev
        else:
            num_eval = min(num_eval, max(FEWEST_SPEAKERS, usable - num_dev))
        dev += group[:num_dev]
        evaluation += group[num_dev : num_dev + num_eval]
        train += group[num_dev + num_eval :]
    return train, dev, evaluation


def make_task(
    data: DataDir, speakers: list[Speaker], most_trials: int, rng: np.random.Generator
) -> Task:
    """Half of each speaker's sittings are enrolled, a model for each recording, and the rest are
    tests. Models meet the tests of their gender; past `most_trials`, a random sample of them."""
    speakers = sorted(speakers, key=lambda speaker: (speaker.gender, speaker.name))
    models: list[tuple[str, str, int]] = []  # recording, sitting, position in `speakers`
    tests: list[tuple[str, str, int]] = []
    for position, speaker in enumerate(speakers):
        sittings = list(speaker.sittings.items())
        for rank, index in enumerate(rng.permutation(len(sittings))):
            sitting, names = sittings[index]
            side = models if rank < len(sittings) // 2 else tests
            side += [(name, sitting, position) for name in names]

    # The tests of one speaker, and those of one gender, are consecutive.
    model_speakers, test_speakers = (np.array([r[2] for r in s], int) for s in (models, tests))
    genders = np.array([speaker.gender for speaker in speakers])
    own_start, own_count = _runs(test_speakers, model_speakers)
    gender_start, gender_count = _runs(genders[test_speakers], genders[model_speakers])
    other_count = gender_count - own_count

    most_targets = max(most_trials // 4, most_trials - other_count.sum())
    target_models, offsets = _sample_pairs(own_count, most_targets, rng)
    target_tests = own_start[target_models] + offsets
    other_models, offsets = _sample_pairs(other_count, most_trials - len(target_models), rng)
    other_tests = gender_start[other_models] + offsets
    other_tests += own_count[other_models] * (other_tests >= own_start[other_models])

    rows = np.concatenate([target_models, other_models])
    columns = np.concatenate([target_tests, other_tests])
    # Two speakers can share a sitting, as the sides of a call do.
    codes = np.unique([r[1] for r in models + tests], return_inverse=True)[1]
    apart = codes[rows] != codes[len(models) + columns]
    is_target = model_speakers[rows] == test_speakers[columns]
    order = np.lexsort((columns, rows))
    pairs = Trials([r[0] for r in models], [r[0] for r in tests], rows, columns, is_target)
    trials = pairs.take(order[apart[order]])
    return Task(_one_model_each(data, trials.model_ids), subset(data, trials.test_ids), trials)


def subset(data: DataDir, ids: Iterable[str]) -> DataDir:
    return replace(data.subset(ids), spk2utt={}, model2spk={})


def _one_model_each(data: DataDir, ids: list[str]) -> DataDir:
    part = subset(data, ids)
    own_names = {name: name for name in part.ids}
    return replace(part, utt2spk=own_names, model2spk=part.utt2spk, spk2gender=part.genders())


def _runs(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """Where each wanted value's run starts in `ordered`, and its length."""
    start = np.searchsorted(ordered, wanted)
    return start, np.searchsorted(ordered, wanted, "right") - start


def _sample_pairs(counts: Array, limit: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Up to `limit` distinct (row, offset below counts[row]), without listing them all."""
    total, ends = int(counts.sum()), np.cumsum(counts)
    chosen = rng.choice(total, limit, replace=False) if total > limit else np.arange(total)
    rows = np.searchsorted(ends, chosen, "right")
    return rows, chosen - (ends - counts)[rows]
