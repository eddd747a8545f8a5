import numpy as np
import pytest
from numpy.testing import assert_allclose

from spkv.channel.model import Gft
from spkv.io.archive import FeatureArchive
from spkv.io.lists import read_map
from spkv.io.models import load_model, save_model
from tests.support import LINEAGE, Runner, random_gmm, sample_frames, save_archive, write_list

SHIFTS = {"low": -0.6, "mid": 0.0, "high": 0.6}
TRAIN_GFT = ("train-gft", "ubm.h5", "cd.h5", "raw.h5", "utt2channel")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Six speakers, who differ more than the three channels do."""
    folder, rng = tmp_path_factory.mktemp("channels"), np.random.default_rng(0)
    root, voices = random_gmm(rng, 4, 6, spread=4), rng.normal(0, 1, (6, 6))
    rows = [(f"{s}-{c}-{n}", s, c) for s in range(6) for c in SHIFTS for n in range(2)]
    frames = [
        sample_frames(rng, root, 900) + SHIFTS[c] + voices[s] * [1, 1, 0, 0, 0, 0]
        for _, s, c in rows
    ]
    save_archive(folder / "raw.h5", "features", [row[0] for row in rows], frames)
    save_model(folder / "ubm.h5", root, "test", LINEAGE)
    write_list(folder / "utt2spk", [row[:2] for row in rows])
    write_list(folder / "utt2channel", [(rows[0][0], "unknown"), *(row[::2] for row in rows[1:])])
    spkv = Runner(folder)
    spkv("adapt-cd-gmm", "ubm.h5", "raw.h5", "utt2channel", "cd.h5")
    spkv(*TRAIN_GFT, "gft.h5")
    spkv("apply-gft", "gft.h5", "raw.h5", "transformed.h5")
    spkv("apply-feature-map", "cd.h5", "raw.h5", "mapped.h5")
    return spkv


def channel_gap(path):
    archive = FeatureArchive(path)
    means = dict(zip(archive.ids, (frames.mean(axis=0) for frames in archive.read()), strict=True))
    high, low = ([m for name, m in means.items() if c in name] for c in ("high", "low"))
    return np.mean(high) - np.mean(low)


@pytest.mark.parametrize("name", ["mapped.h5", "transformed.h5"])
def test_compensation_removes_most_of_the_channel(trained, name):
    assert abs(channel_gap(trained.folder / name)) < channel_gap(trained.folder / "raw.h5") / 4


@pytest.mark.parametrize(
    ("stage", "model", "data", "cause"),
    [
        ("enroll", "gft.h5", "raw.h5", "has not been through GFT"),
        ("enroll", "ubm.h5", "transformed.h5", "already been through GFT"),
        ("apply-gft", "gft.h5", "transformed.h5", "already been through GFT"),
        ("apply-feature-map", "cd.h5", "mapped.h5", "already been through feature mapping"),
    ],
)
def test_features_in_the_wrong_space_are_refused(trained, stage, model, data, cause):
    message = trained.fails(stage, model, data, "refused.h5")
    assert model in message and data in message and cause in message
    assert not (trained.folder / "refused.h5").exists()


def test_models_of_mapped_features_refuse_raw_tests(trained):
    write_list(trained.folder / "trials", [("0-low-0", "0-mid-0")])
    trained("enroll", "ubm.h5", "mapped.h5", "models.h5")
    trained("score", "ubm.h5", "models.h5", "mapped.h5", "trials", "-")
    message = trained.fails("score", "ubm.h5", "models.h5", "raw.h5", "trials", "-")
    assert "models.h5" in message and "raw.h5" in message


def test_sharded_passes_give_the_same_transforms(trained):
    options = (*TRAIN_GFT, "--root-iters=0", "--bias-iters=0")
    trained(*options, "whole.h5")
    for half in "--update", "--accumulate=1/2", "--accumulate=2/2", "--update":
        trained(*options, "halves.h5", half)
    whole, halves = (load_model(trained.folder / n, Gft)[0] for n in ("whole.h5", "halves.h5"))
    assert np.abs(whole.matrices - np.eye(6)).max() > 0.01
    assert_allclose(halves.matrices, whole.matrices, atol=1e-5)


def test_clusters_follow_channels_and_not_voices(trained):
    trained("cluster-channels", "--num-channels=3", "--utt2spk=utt2spk", "raw.h5", "found")
    found = read_map(trained.folder / "found", "recording channel")
    assert len({(name.split("-")[1], cluster) for name, cluster in found.items()}) == 3
    assert len(set(found.values())) == 3
