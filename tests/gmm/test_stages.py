import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spkv.gmm.model import Gmm
from spkv.io.models import load_model, save_model
from tests.gmm import literal
from tests.support import LINEAGE, random_gmm, sample_frames, save_archive, write_list

IDS = ["a/b", ".", "007", "7", "話者"]


@pytest.fixture
def recordings(tmp_path):
    rng = np.random.default_rng(0)
    gmm = random_gmm(rng, 6, 4)
    recordings = [sample_frames(rng, gmm, 300 + 50 * n) for n in range(len(IDS))]
    save_archive(tmp_path / "feats.h5", "features", IDS, recordings, skipped=["mute"])
    save_model(tmp_path / "true.h5", gmm, "test", LINEAGE)
    return recordings


def test_sharded_training_and_threads_give_the_same_ubm(spkv, tmp_path, recordings):
    command = ("train-ubm", "--num-gauss=6", "--num-iters=1", "feats.h5")
    spkv(*command, "one.h5")
    spkv(*command, "threads.h5", "--threads=3")
    for half in "--update", "--accumulate=2/2", "--accumulate=1/2", "--update":
        spkv(*command, "halves.h5", half)
    one, threads, halves = (
        load_model(tmp_path / f"{name}.h5", Gmm)[0] for name in ("one", "threads", "halves")
    )
    assert_array_equal(threads.means, one.means)
    assert_allclose(halves.means, one.means, atol=1e-4)
    assert not (tmp_path / "halves.h5.work").exists()


def test_degenerate_features_give_a_usable_ubm(spkv, tmp_path):
    distinct = np.array([[1e4, 5, 0], [1e4 + 0.5, 5, 1], [1e4 - 0.5, 5, 3]], np.float32)
    save_archive(tmp_path / "feats.h5", "features", ["a"], [np.tile(distinct, (10, 1))])
    log = spkv("train-ubm", "--num-gauss=16", "feats.h5", "ubm.h5").stderr
    gmm, _ = load_model(tmp_path / "ubm.h5", Gmm)
    assert "reseeded" in log
    assert gmm.num_components == 16
    assert_allclose(gmm.weights.sum(), 1)
    assert (gmm.variances >= 0.9e-3 * distinct.astype(float).var(axis=0)).all()
    assert (gmm.variances > 0).all()
    assert_allclose(gmm.global_mean, distinct.mean(axis=0), atol=0.05)


def test_statistics_by_shard_read_with_h5py_alone(spkv, tmp_path, recordings):
    for shard in 1, 2:
        spkv("compute-stats", f"--shard={shard}/2", "true.h5", "feats.h5", f"{shard}.h5")
    spkv("merge", "2.h5", "1.h5", "stats.h5")
    gmm, _ = load_model(tmp_path / "true.h5", Gmm)
    with h5py.File(tmp_path / "stats.h5") as file:
        assert file["ids"].asstr()[()].tolist() == IDS
        assert file["skipped"].asstr()[:, 0].tolist() == ["mute"]
        for n, frames in enumerate(recordings):
            gamma = literal.posteriors(gmm, frames)
            assert_allclose(file["zeroth"][n], gamma.sum(axis=0), atol=0.02)
            assert_allclose(file["first"][n], gamma.T @ frames, atol=0.05)


def test_features_of_another_front_end_are_refused(spkv, tmp_path, recordings):
    save_archive(tmp_path / "other.h5", "features", IDS, recordings, key="other")
    message = spkv.fails("compute-stats", "true.h5", "other.h5", "stats.h5")
    assert "other.h5" in message and "true.h5" in message
    assert not (tmp_path / "stats.h5").exists()


def test_a_list_that_matches_nothing_is_refused(spkv, tmp_path, recordings):
    write_list(tmp_path / "utts", [["x"], ["y"]])
    message = spkv.fails("train-ubm", "--utts=utts", "feats.h5", "ubm.h5")
    assert "2 ids" in message and "'x'" in message and "'a/b'" in message


def test_a_model_too_large_for_memory_is_refused(spkv, tmp_path):
    save_archive(tmp_path / "wide.h5", "features", ["a"], [np.ones((2, 500_000))])
    assert "GB" in spkv.fails("train-ubm", "--num-gauss=65536", "wide.h5", "ubm.h5")
