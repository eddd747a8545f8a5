"""The API gives what the stages give."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import spkv as api
from spkv.io.models import save_model
from spkv.io.scores import read_scores
from tests.support import LINEAGE, Runner, random_gmm, sample_frames, save_archive, write_list

IDS = list("abcdef")


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("api"), np.random.default_rng(0)
    gmm = random_gmm(rng, 8, 4)
    save_model(folder / "ubm.h5", gmm, "test", LINEAGE)
    frames = [sample_frames(rng, gmm, 200) + index % 2 for index in range(len(IDS))]
    save_archive(folder / "feats.h5", "features", IDS, frames)
    write_list(folder / "channels", zip(IDS, "xyxyxy", strict=True))
    stage = Runner(folder)
    stage("adapt-cd-gmm", "ubm.h5", "feats.h5", "channels", "channels.h5")
    stage("train-gft", "ubm.h5", "channels.h5", "feats.h5", "channels", "gft.h5")
    return stage


@pytest.fixture(autouse=True)
def in_the_folder(stage, monkeypatch):
    monkeypatch.chdir(stage.folder)


@pytest.mark.parametrize(
    ("name", "model"),
    [("compute-stats", "ubm.h5"), ("apply-feature-map", "channels.h5"), ("apply-gft", "gft.h5")],
)
def test_apply(stage, name, model):
    stage(name, model, "feats.h5", f"{name}.h5")
    api.load(model).apply(api.load("feats.h5")).save(f"{name}-api.h5")
    expected, found = api.load(f"{name}.h5"), api.load(f"{name}-api.h5")
    assert found.key == expected.key
    np.testing.assert_equal(dict(found), dict(expected))


def test_scores_on_any_number_of_threads(stage):
    models, tests = {"m": ["c", "a"], "n": ["b"]}, ["f", "d", "e"]
    write_list(stage.folder / "models", [(name, *ids) for name, ids in models.items()])
    write_list(stage.folder / "trials", [(model, test) for model in models for test in tests])
    stage("enroll", "--relevance=4", "--spk2utt=models", "ubm.h5", "feats.h5", "models.h5")
    stage("score", "ubm.h5", "models.h5", "feats.h5", "trials", "scores.h5")
    features, before = api.load("feats.h5"), threadpool_info()
    for count in (1, 3):
        with api.threads(count):
            scores = api.score("ubm.h5", features, features.select(tests), models, relevance=4)
        expected = read_scores(stage.folder / "scores.h5").values
        np.testing.assert_allclose(scores.ravel(), expected, atol=1e-5)
    assert all(pool in threadpool_info() for pool in before)


def test_keys_are_checked():
    gft, raw = api.load("gft.h5"), api.load("feats.h5")
    transformed = gft.apply(raw)
    assert gft.apply(transformed).kind == "statistics"
    with pytest.raises(api.UserError, match="has not been through GFT"):
        api.score(gft, transformed, raw)
    with pytest.raises(api.UserError, match="different front ends"):
        api.score("cosine", *(api.as_vectors({"a": [1, 2]}, name) for name in ("x", "y")))


def test_samples_in_memory():
    samples = np.random.default_rng(0).integers(-3000, 3000, 16000, np.int16)
    audio = {"int": (samples, 16000), "float": (samples / 32768, 16000)}
    features = api.compute_features(audio, sample_frequency=8000, num_ceps=5)
    assert features["int"].shape == (98, 5)
    np.testing.assert_equal(features["int"], features["float"])
    with pytest.raises(api.UserError, match="'low': sampled at 8000 Hz"):
        api.compute_features({"low": (samples, 8000)})
    with pytest.raises(api.UserError, match="did you mean num_ceps"):
        api.compute_features(audio, numceps=5)
