from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spkv.io.models import save_model
from spkv.io.scores import Scores, read_scores, write_scores
from spkv.io.trials import read_trials
from tests.gmm import literal
from tests.support import LINEAGE, Runner, random_gmm, sample_frames, save_archive, write_list

RNG = np.random.default_rng(0)
UBM = random_gmm(RNG, 8, 5, spread=1)
IDS = ["a/b", ".", "007", "7", "話者", "<b>"]
FRAMES = {name: sample_frames(RNG, UBM, 200) + RNG.normal(0, 0.3, 5) for name in IDS}
MODELS = {"m1": IDS[:2], "m2": [IDS[1], "mute"], "m3": ["mute"]}
TRIALS = [(model, test) for test in IDS[:1:-1] for model in ("m2", "m1")]
SCORE = ("score", "ubm.h5", "models.h5", "feats.h5")


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring")
    save_model(folder / "ubm.h5", UBM, "test", LINEAGE)
    save_archive(folder / "feats.h5", "features", IDS, list(FRAMES.values()), skipped=["mute"])
    write_list(folder / "spk2utt", [(model, *names) for model, names in MODELS.items()])
    write_list(folder / "trials", TRIALS)
    spkv = Runner(folder)
    spkv("enroll", "--spk2utt=spk2utt", "ubm.h5", "feats.h5", "models.h5")
    spkv("enroll", "ubm.h5", "feats.h5", "cohort.h5")
    return spkv


def test_gmm_ubm_scores_match_map_and_a_full_likelihood_ratio(enrolled):
    def expected(model, test):
        x = np.vstack([FRAMES[name] for name in MODELS[model] if name in FRAMES])
        gamma = literal.posteriors(UBM, x)
        means = (gamma.T @ x + 16 * UBM.means) / (gamma.sum(axis=0)[:, None] + 16)
        speaker, y = replace(UBM, means=means), FRAMES[test]
        return (literal.log_likelihoods(speaker, y) - literal.log_likelihoods(UBM, y)).mean()

    rows = [
        line.split() for line in enrolled(*SCORE, "trials", "-", "--top-c=8").stdout.splitlines()
    ]
    assert [tuple(row[:2]) for row in rows] == TRIALS
    assert_allclose([float(row[2]) for row in rows], [expected(*t) for t in TRIALS], atol=1e-4)


def test_a_trial_scores_the_same_alone_among_others_and_in_shards(enrolled):
    folder = enrolled.folder
    normed = (*SCORE, "--norm=z-then-t", "--z-cohort=feats.h5", "--t-cohort=cohort.h5")
    write_list(folder / "one", TRIALS[3:4])
    enrolled(*normed, "trials", "all.txt", "--threads=3")
    enrolled(*normed, "one", "alone.h5")
    for shard in 1, 2:
        enrolled(*normed, "trials", f"shard{shard}.txt", f"--shard={shard}/2")
    enrolled("merge-scores", "trials", "shard2.txt", "shard1.txt", "joined.txt")
    whole, alone, joined = (read_scores(folder / n) for n in ("all.txt", "alone.h5", "joined.txt"))
    assert_allclose(alone.values, whole.values[3:4], atol=1e-4)
    assert_allclose(joined.values, whole.values, atol=1e-4)
    assert joined.system == whole.system
    assert "2/2" in enrolled.fails("merge-scores", "trials", "shard1.txt", "half.txt")


def test_trials_of_skipped_recordings_get_the_fallback_score(enrolled):
    write_list(enrolled.folder / "some", [("m3", "7"), ("m1", "7"), ("m1", "mute")])
    enrolled(*SCORE, "some", "some.txt", "--fallback-score=-9")
    scores = read_scores(enrolled.folder / "some.txt")
    assert scores.is_fallback.tolist() == (scores.values == -9).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("trial", "phrase"),
    [
        (("m9", "7"), "1 of the 1 models"),
        (("m1", "8"), "1 of the 1 tests"),
        (("7", "m1"), "swapped"),
    ],
)
def test_a_trial_with_a_missing_side_is_refused(enrolled, trial, phrase):
    write_list(enrolled.folder / "bad", [trial])
    assert phrase in enrolled.fails(*SCORE, "bad", "bad.txt")
    assert not (enrolled.folder / "bad.txt").exists()


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--norm=s", "--z-cohort=feats.h5"], "needs --t-cohort"),
        (["--z-cohort=feats.h5"], "without --norm"),
        (["--norm=z", "--z-cohort=feats.h5", "--z-utts=single"], "cohort of 1"),
    ],
)
def test_unusable_cohorts_are_refused(enrolled, options, phrase):
    write_list(enrolled.folder / "single", [["7"]])
    assert phrase in enrolled.fails(*SCORE, *options, "trials", "-")


def test_cosine_scores_sparse_and_dense_trials_alike(spkv, tmp_path):
    vectors = np.random.default_rng(1).normal(size=(80, 7))
    save_archive(tmp_path / "vectors.h5", "vectors", map(str, range(80)), vectors)
    spkv("enroll", "cosine", "vectors.h5", "models.h5")
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    for pairs in [(n, 79 - n) for n in range(80)], list(np.ndindex(9, 9)):
        write_list(tmp_path / "trials", [(*pair, "imp") for pair in pairs])
        spkv("score", "cosine", "models.h5", "vectors.h5", "trials", "scores.h5")
        expected = [unit[model] @ unit[test] for model, test in pairs]
        assert_allclose(read_scores(tmp_path / "scores.h5").values, expected, atol=1e-6)


def test_empty_shards_of_models_and_scores_merge(spkv, tmp_path):
    save_archive(tmp_path / "v.h5", "vectors", "a", [[3.0, 4]])
    write_list(tmp_path / "trials", [(1, "a", "a")])
    for shard in 1, 2:
        spkv("enroll", f"--shard={shard}/2", "cosine", "v.h5", f"{shard}.h5")
    spkv("merge", "1.h5", "2.h5", "models.h5")
    for shard, name in enumerate(names := ["empty.txt", "empty.h5", "full.txt"], 1):
        spkv("score", f"--shard={shard}/3", "cosine", "models.h5", "v.h5", "trials", name)
    assert spkv("merge-scores", "trials", *names, "-").stdout.split() == ["a", "a", "1"]


def test_a_cohort_of_equal_scores_is_refused(spkv, tmp_path):
    save_archive(tmp_path / "v.h5", "vectors", "abc", [[3.0, 4]] * 3)
    save_archive(tmp_path / "m.h5", "models", "m", [[1.0, 0]], key="test/cosine")
    write_list(tmp_path / "trials", ["ma"])
    arguments = ("--norm=z", "--z-cohort=v.h5", "cosine", "m.h5", "v.h5", "trials", "-")
    assert "3 scores that are all equal" in spkv.fails("score", *arguments)


def test_merged_scores_are_calibrated_only_if_every_part_is(spkv, tmp_path):
    trials = read_trials(write_list(tmp_path / "trials", ["ma", "mb"]))
    for index, notes in enumerate([{"calibrated": True}, {}]):
        part = Scores(trials.take(np.array([index])), np.ones(1), notes=notes)
        write_scores(tmp_path / f"{index}.txt", part, LINEAGE)
    spkv("merge-scores", "trials", "0.txt", "1.txt", "all.txt")
    assert not read_scores(tmp_path / "all.txt").notes["calibrated"]
