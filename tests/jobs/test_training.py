"""Training that was cut short between --update and --accumulate jobs."""

import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

from spkv.cli import main
from spkv.io.header import read_header
from spkv.io.ubm import load_ubm
from tests.support import random_gmm, sample_frames, save_archive

UBM = ("--num-gauss=16", "--num-iters=3", "feats.h5")
WORK = Path("ubm.h5.work")


def save_features(seed):
    rng = np.random.default_rng(seed)
    gmm = random_gmm(rng, 4, 60)
    save_archive(
        Path("feats.h5"), "features", "abcdef", [sample_frames(rng, gmm, 300) for _ in range(6)]
    )


def job(*options):
    return main.run(["train-ubm", *options, *UBM, "ubm.h5"])


def assert_equals_training_in_one_go():
    assert main.run(["train-ubm", *UBM, "whole.h5"]) == 0
    split, whole = (load_ubm(Path(name)).gmm for name in ("ubm.h5", "whole.h5"))
    np.testing.assert_allclose(split.means, whole.means, atol=1e-3)
    assert not WORK.exists()


@pytest.fixture(autouse=True)
def half_a_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    save_features(seed=0)
    assert job("--update") == job("--accumulate=1/2") == 0


@pytest.mark.parametrize(("jobs", "to_run"), [(2, "1 of 2"), (3, "3 of 3")])
def test_run_takes_up_the_sums_that_suit_it(spkv, jobs, to_run):
    spkv("run", "--nj", jobs, "log", "train-ubm", *UBM, "ubm.h5")
    assert Path("log.log").read_text().splitlines()[1] == f"{to_run} jobs to run"
    assert_equals_training_in_one_go()


def test_work_on_other_inputs_is_not_used(spkv):
    stale = (WORK / "sums.0.1-of-2.h5").read_bytes()
    save_features(seed=1)
    assert job("--update") == 0
    (WORK / "sums.0.1-of-2.h5").write_bytes(stale)  # as a job of a killed run may
    spkv("run", "--nj=2", "log", "train-ubm", *UBM, "ubm.h5")
    assert_equals_training_in_one_go()


def test_update_refuses_half_the_sums_and_finds_a_whole_set_among_leftovers(spkv):
    assert "1 of the 2 shards" in spkv.fails("train-ubm", "--update", *UBM, "ubm.h5")
    assert [job(f"--accumulate={index}/3") for index in (1, 2, 3)] == [0, 0, 0]
    assert job("--update") == 0
    assert [path.name for path in WORK.iterdir()] == ["state.h5"]
    assert len(read_header(WORK / "state.h5").notes["curve"]) == 1
    assert job() == 0
    assert_equals_training_in_one_go()


def test_disk_is_estimated_before_the_jobs_start(monkeypatch, capsys):
    estimate = read_header(WORK / "state.h5").notes["sums_bytes"]
    assert 0.5 < estimate / (WORK / "sums.0.1-of-2.h5").stat().st_size <= 1
    usage = namedtuple("usage", "free")(3 * estimate)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert main.run(["run", "--nj=4", "log", "train-ubm", *UBM, "ubm.h5"]) == 1
    assert "lower --nj or make room" in capsys.readouterr().err
    assert not Path("log.jobs").exists()
