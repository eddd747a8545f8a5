"""A forgotten or misplaced output destroys nothing, and a user's other files are not in the way."""

import h5py
import numpy as np
import pytest

from spkv.io.datadir import DataDir, read_datadir, write_datadir
from tests.features.signals import bursts, save_audio
from tests.support import save_archive, write_list

SCORE = ("score", "cosine", "models.h5", "vectors.h5", "trials")
SUBMIT = ("write-submission", "--task=sre04", "theirs", "data")


@pytest.fixture(autouse=True)
def files(tmp_path):
    save_archive(tmp_path / "vectors.h5", "vectors", "ab", [[1.0, 2], [2, 1]])
    save_archive(tmp_path / "models.h5", "models", "m", [[0.6, 0.8]], key="test/cosine")
    save_archive(tmp_path / "feats.h5", "features", "a", [np.arange(200.0).reshape(-1, 2)])
    save_audio(tmp_path / "a.wav", bursts())
    write_list(tmp_path / "trials", [("m", "a")])
    write_list(tmp_path / "key", [(1, "m", "007")])
    write_list(tmp_path / "theirs", [("m", "a", 0.5)])
    write_datadir(tmp_path / "data", DataDir({"a": "a.wav"}, {}, {"a": "m"}, {}, {"m": "f"}))
    with h5py.File(tmp_path / "foreign.h5", "w") as file:
        file["weights"] = [1.0]


@pytest.mark.parametrize(
    "arguments",
    [
        ("enroll", "cosine", "vectors.h5", "data/utt2spk"),
        ("extract-feats", "data", "a.wav"),
        ("copy", "vectors.h5", "foreign.h5"),
        ("cluster-channels", "feats.h5", "data/utt2spk"),
        (*SCORE, "key"),
        (*SUBMIT, "trials"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_lists_audio_and_other_programs_files_are_kept(spkv, tmp_path, arguments):
    before = (tmp_path / arguments[-1]).read_bytes()
    assert "would be replaced" in spkv.fails(*arguments)
    assert (tmp_path / arguments[-1]).read_bytes() == before


def test_a_subset_replaces_only_an_earlier_subset_of_the_same_data(spkv, tmp_path):
    write_datadir(tmp_path / "all", DataDir({"a": "a.wav", "b": "b.wav", "m": "m.wav"}))
    spkv("subset-data", "all", "large")
    for _ in range(2):
        spkv("subset-data", "--utts=trials", "large", "small")
    for larger in "large", "all":
        assert "no earlier subset" in spkv.fails("subset-data", "small", larger)
        assert len(read_datadir(tmp_path / larger).ids) == 3


@pytest.mark.parametrize(
    ("arguments", "old"),
    [
        (SCORE, "x y -1.5e-05"),
        (SUBMIT, "1side n 1side f x y t 3"),
        (("cluster-channels", f"--seed={2**32}", "feats.h5"), "x cluster07"),
    ],
    ids=["scores", "submission", "clusters"],
)
def test_an_earlier_text_output_is_replaced(spkv, tmp_path, arguments, old):
    write_list(tmp_path / "out", [[old]])
    spkv(*arguments, "out")
    assert "a" in (tmp_path / "out").read_text().split()


def test_a_json_file_beside_a_list_is_neither_read_nor_replaced(spkv, tmp_path):
    mine = '{"audio": "a.wav"}\n{"audio": "b.wav"}\n'
    for name in "trials.json", "out.json":
        (tmp_path / name).write_text(mine)
    assert spkv(*SCORE, "-").stdout.startswith("m a ")
    assert "out.json holds something else" in spkv.fails(*SCORE, "out")
    assert (tmp_path / "out.json").read_text() == mine
