"""From a folder of audio to a recipe's DATA."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkv.corpora.splitting import list_speakers, make_task, split_speakers
from spkv.io.datadir import DataDir, read_datadir
from spkv.io.trials import read_trials
from tests.support import write_list


def lay_out(folder, *names):
    for name in names:
        (folder / "audio" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "audio" / name).touch()


def test_names_sittings_and_what_is_left_out(spkv, tmp_path):
    kept = ["Ann Lee/a b.WAV", "Ann Lee/a b.flac", "话者/day 1/x/1.wav", "话者/day 1/2.mp3"]
    lay_out(tmp_path, *kept, "Ann Lee/a b.m4a", "Ann Lee/._a.wav", "话者/notes.txt", "loose.wav")
    (tmp_path / "audio/话者/loop").symlink_to(tmp_path / "audio")
    assert "loose.wav" in spkv("make-data", "--side", "b", "audio", "data").stderr
    data = read_datadir(tmp_path / "data")
    assert data.wav == {name.replace(" ", "_"): f"{tmp_path}/audio/{name}:B" for name in kept}
    assert set(data.utt2spk.values()) == {"Ann_Lee", "话者"}
    assert set(data.utt2sitting.values()) == {"Ann_Lee/a_b", "话者/day_1"}


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["Ann Lee/1.wav", "Ann_Lee/2.wav"], "rename one"),
        (["1.wav"], "SPEAKER/FILE.wav"),
        (["a/1.wav", "a/2.m4a"], "ffmpeg"),
        (["a/1\n.wav"], "line break"),
    ],
)
def test_folders_that_are_refused(spkv, tmp_path, names, words):
    lay_out(tmp_path, *names)
    assert words in spkv.fails("make-data", "audio", "data")
    assert not (tmp_path / "data").exists()


def test_two_commands_give_a_task_of_disjoint_speakers(spkv, tmp_path):
    lay_out(tmp_path, *(f"s{s}/{k}/{r}.wav" for s in range(30) for k in range(3) for r in "ab"))
    write_list(tmp_path / "genders", [(f"s{s}", "mf"[s % 2]) for s in range(30)])
    spkv("make-data", "--genders", "genders", "audio", "all")
    spkv("make-trials", "all", "task")
    everyone = read_datadir(tmp_path / "all")
    parts = [read_datadir(tmp_path / "task/train").ids]
    for task in ("task", "task/dev"):
        trials = read_trials(tmp_path / task / "trials")
        assert sorted(trials.model_ids) == sorted(read_datadir(tmp_path / task / "enroll").models())
        assert sorted(trials.test_ids) == sorted(read_datadir(tmp_path / task / "test").ids)
        parts.append(trials.model_ids + trials.test_ids)
    speakers = [{everyone.utt2spk[name] for name in part} for part in parts]
    assert list(map(len, speakers)) == [18, 8, 4]
    assert not any(first & second for first, second in combinations(speakers, 2))
    assert json.loads(spkv("info", "--json", "task").stdout)["targets"] == 8 * 2 * 4

    spkv("make-trials", "--eval-share", "1", "all", "task")
    assert sorted(path.name for path in tmp_path.glob("task/[a-z]*")) == [
        "enroll",
        "test",
        "trials",
    ]
    assert "would be replaced" in spkv.fails("make-trials", "all", "audio")


def test_one_sitting_each_gives_no_task(spkv, tmp_path):
    lay_out(tmp_path, *(f"s{s}/call/{r}.wav" for s in range(9) for r in range(3)))
    spkv("make-data", "audio", "all")
    assert "0 of them with two sittings" in spkv.fails("make-trials", "all", "task")


ROWS = st.tuples(st.integers(0, 5), st.integers(0, 6))  # speaker, and a sitting that others share


@given(st.lists(ROWS, min_size=1, max_size=40), st.integers(8, 300), st.integers(0, 9))
def test_trials_are_all_that_are_allowed_or_a_sample(rows, most, seed):
    speaker = {f"r{i}": f"s{row[0]}" for i, row in enumerate(rows)}
    sitting = {f"r{i}": f"k{row[1]}" for i, row in enumerate(rows)}
    genders = {f"s{s}": "mf"[s % 2] for s in range(6)}
    data = DataDir(speaker, utt2spk=speaker, spk2gender=genders, utt2sitting=sitting)

    def labelled(limit):
        trials = make_task(data, list_speakers(data), limit, np.random.default_rng(seed)).trials
        pairs = {tuple(trials.name(i).split()): trials.is_target[i] for i in range(len(trials))}
        assert len(pairs) == len(trials) <= limit
        return pairs, trials

    everything, trials = labelled(10_000)
    assert everything == {
        (model, test): speaker[model] == speaker[test]
        for model in trials.model_ids
        for test in trials.test_ids
        if sitting[model] != sitting[test] and genders[speaker[model]] == genders[speaker[test]]
    }
    assert labelled(most)[0].items() <= everything.items()
    parts = split_speakers(list_speakers(data), 0.3, 0.3, np.random.default_rng(seed))
    assert sorted(s.name for part in parts for s in part) == sorted(set(speaker.values()))
