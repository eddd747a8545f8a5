"""The lists that a chain works from: who trains what, and which trials each gender's system scores.

A development set joins the evaluation set under prefixed ids, so a chain scores both at once.
No list that a system reads holds a label of the enrolment or test data, except gender.
"""

import logging
import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from spkv.base.errors import UserError, examples
from spkv.channel.model import UNKNOWN_CHANNEL
from spkv.io.datadir import (
    DataDir,
    Rows,
    Segment,
    read_datadir,
    require_among,
    write_datadir,
    write_lists,
)
from spkv.io.lineage import digest_bytes, digest_json
from spkv.io.lists import read_ids
from spkv.io.trials import Trials, read_trials

log = logging.getLogger(__name__)

TRAINING_ROLES = ("ubm", "voice", "channel", "fishervoice")
COHORT_ROLES = ("z-cohort", "t-cohort", "svm")
DEV_PREFIX = "dev/"


@dataclass(frozen=True)
class PlanOptions:
    by_gender: bool
    min_speakers: int
    z_size: int
    t_size: int
    seed: int


@dataclass(frozen=True)
class Task:
    """Trials with the recordings that they need. `prefix` goes before each id that is written."""

    prefix: str
    enroll: DataDir
    test: DataDir
    trials: Trials
    models: dict[str, list[str]]

    def gender_of_models(self) -> list[str | None]:
        genders = self.enroll.genders()
        return [genders.get(self.models[model][0]) for model in self.trials.model_ids]

    def trial_rows(self, chosen: np.ndarray | slice, labelled: bool = False) -> Iterator[list[str]]:
        trials = self.trials
        models = np.array([self.prefix + name for name in trials.model_ids], object)
        tests = np.array([self.prefix + name for name in trials.test_ids], object)
        columns = [models[trials.models[chosen]], tests[trials.tests[chosen]]]
        if labelled and trials.is_target is not None:
            columns.append(np.where(trials.is_target[chosen], "target", "nontarget"))
        return map(list, zip(*columns, strict=True))


def read_task(folder: Path, prefix: str = "") -> Task:
    enroll, test = read_datadir(folder / "enroll"), read_datadir(folder / "test")
    trials = read_trials(folder / "trials")
    known = {name: [name] for name in enroll.ids} | enroll.models()
    require_among(trials.model_ids, folder / "trials", known, folder / "enroll")
    require_among(trials.test_ids, folder / "trials", dict.fromkeys(test.ids), folder / "test")
    models = {model: known[model] for model in trials.model_ids}
    return Task(prefix, enroll, test, trials, models)


def digest_lists(folder: Path) -> str:
    """Every list that a plan depends on, and none of the audio that may lie beside them."""
    parts = ("train", "enroll", "test", "dev/enroll", "dev/test")
    names = ("wav.scp", "segments", "*2*")
    patterns = ["trials", "dev/trials", "lists/*", *(f"{p}/{n}" for p in parts for n in names)]
    files = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return digest_json({str(path.relative_to(folder)): digest_bytes(path) for path in files})


def write_plan(data: Path, out: Path, options: PlanOptions) -> None:
    if (out / "trials").exists():  # a plan has them only in its groups' folders
        raise UserError(f"{out} holds an experiment's data and is no plan; name another output")
    train = read_datadir(data / "train")
    if not train.utt2spk:
        raise UserError(f"{data / 'train'} has no utt2spk; training needs to know who speaks")
    tasks = [read_task(data)]
    if (data / "dev").exists():
        tasks.append(read_task(data / "dev", DEV_PREFIX))
        if tasks[1].trials.is_target is None:
            raise UserError(f"{data / 'dev/trials'} has no labels; calibration needs them")
    given_roles = _read_roles(data, train)
    groups = _training_groups(train, tasks, options)

    channels = {name: train.utt2channel.get(name, UNKNOWN_CHANNEL) for name in train.ids}
    if all(label.lower() == UNKNOWN_CHANNEL for label in channels.values()):
        channels = {}
    write_datadir(
        out / "train", DataDir(train.wav, train.segments, train.utt2spk, utt2channel=channels)
    )
    enrolled = ((t.prefix, t.enroll.subset(_members(t.models.values()))) for t in tasks)
    write_datadir(out / "enroll", _audio_only(enrolled))
    tested = ((task.prefix, task.test.subset(task.trials.test_ids)) for task in tasks)
    write_datadir(out / "test", _audio_only(tested))
    for group, members in groups.items():
        roles = _training_roles(train, members, given_roles, options)
        for role in (role for role, ids in roles.items() if not ids):
            raise UserError(
                f"no training recording of gender '{group}' is left for the {role} list"
            )
        lists = {role: [[name] for name in ids] for role, ids in roles.items()}
        write_lists(out / group, lists | _evaluation_lists(tasks, group))
    write_lists(
        out,
        {
            "groups": [[group] for group in groups],
            "dev-trials": tasks[1].trial_rows(slice(None), labelled=True) if tasks[1:] else None,
        },
    )


def _read_roles(data: Path, train: DataDir) -> dict[str, set[str]]:
    roles = {}
    for role in (*TRAINING_ROLES, *COHORT_ROLES):
        if (path := data / "lists" / role).exists():
            roles[role] = set(ids := read_ids(path))
            require_among(ids, path, train.utt2spk, data / "train")
    return roles


def _training_groups(
    train: DataDir, tasks: list[Task], options: PlanOptions
) -> dict[str, list[str]]:
    """The training recordings of each gender that has trials, or else all of them as one group."""
    if not options.by_gender:
        return {"all": train.ids}
    genders = train.genders()
    needed = {gender for task in tasks for gender in task.gender_of_models()}
    if not needed <= set(genders.values()):
        log.info("one system serves all: train and enroll do not both give the models' genders")
        return {"all": train.ids}
    groups = {g: [name for name in train.ids if genders[name] == g] for g in "fm" if g in needed}
    fewest = min(len({train.utt2spk[name] for name in names}) for names in groups.values())
    if fewest < options.min_speakers:
        log.info(f"one system serves all: a gender has only {fewest} training speakers")
        return {"all": train.ids}
    return groups


def _training_roles(
    train: DataDir,
    members: list[str],
    given: Mapping[str, set[str]],
    options: PlanOptions,
) -> dict[str, list[str]]:
    rng = random.Random(options.seed)
    by_speaker: dict[str, list[str]] = {}
    for name in rng.sample(sorted(members), len(members)):
        by_speaker.setdefault(train.utt2spk[name], []).append(name)
    speakers = rng.sample(list(by_speaker.values()), len(by_speaker))
    z_size, t_size = options.z_size, options.t_size
    # The cohorts share no speaker, unless there are too few to give each of them two.
    cut = max(2, len(speakers) * t_size // (z_size + t_size))
    z_speakers, t_speakers = (
        (speakers[cut:], speakers[:cut]) if len(speakers) >= 4 else [speakers] * 2
    )
    roles = dict.fromkeys(("train", *TRAINING_ROLES), members)
    roles["z-cohort"] = roles["svm"] = _in_turn(z_speakers)[:z_size]
    roles["t-cohort"] = _in_turn(t_speakers)[:t_size]
    return roles | {role: [name for name in members if name in ids] for role, ids in given.items()}


def _in_turn(speakers: list[list[str]]) -> list[str]:
    """One recording of each speaker, then a second of each, and so on."""
    return [name for turn in zip_longest(*speakers) for name in turn if name is not None]


def _evaluation_lists(tasks: list[Task], group: str) -> dict[str, Rows]:
    models, tests, trials = [], [], []
    for task in tasks:
        in_group = np.array([group in ("all", gender) for gender in task.gender_of_models()])
        chosen = np.flatnonzero(in_group[task.trials.models])
        used = task.trials.take(chosen)
        models += [[task.prefix + n for n in (m, *task.models[m])] for m in used.model_ids]
        tests += [[task.prefix + name] for name in used.test_ids]
        trials.append(task.trial_rows(chosen))
    enroll = [[name] for name in _members(row[1:] for row in models)]
    return {"models": models, "enroll": enroll, "test": tests, "trials": chain(*trials)}


def _members(groups: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(groups)))


def _audio_only(parts: Iterable[tuple[str, DataDir]]) -> DataDir:
    """The parts' audio under prefixed ids, without any label."""
    wav: dict[str, str] = {}
    segments: dict[str, Segment] = {}
    whole: dict[str, Segment] = {}  # where one part has segments, all must
    for prefix, part in parts:
        if clashes := {prefix + name for name in [*part.wav, *part.ids]} & {*wav, *segments}:
            raise UserError(
                f"{examples(clashes)} would name both a dev and an evaluation recording"
            )
        wav |= {prefix + name: entry for name, entry in part.wav.items()}
        segments |= {
            prefix + n: s._replace(source=prefix + s.source) for n, s in part.segments.items()
        }
        if not part.segments:
            whole |= {prefix + name: Segment(prefix + name, 0, -1) for name in part.wav}
    return DataDir(wav, segments and segments | whole)
