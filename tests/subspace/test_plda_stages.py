"""PLDA for one gender, and the mean of several PLDA systems, through real processes."""

import numpy as np
import pytest

from spkv.io.models import load_model
from spkv.io.scores import read_scores
from spkv.subspace.plda import Plda
from tests.subspace.planted import draw_vectors
from tests.support import save_archive, write_list

IDS = [f"{speaker}-{n}" for speaker in range(30) for n in range(4)]


@pytest.fixture
def vectors(tmp_path):
    drawn = draw_vectors(np.random.default_rng(0), [4] * 30, 12)[0]
    save_archive(tmp_path / "strong.h5", "vectors", IDS, drawn)
    write_list(tmp_path / "utt2spk", [(name, name.split("-")[0]) for name in IDS])
    return drawn


def test_speakers_outside_the_focus_count_for_less(spkv, tmp_path, vectors):
    write_list(tmp_path / "focus", [[name] for name in IDS[:40:4]])
    spkv("train-plda", "--focus=focus", "--other-weight=0.1", "strong.h5", "utt2spk", "plda.h5")
    expected = np.average(vectors, axis=0, weights=[1] * 40 + [0.1] * 80)
    np.testing.assert_allclose(load_model(tmp_path / "plda.h5", Plda)[0].centre, expected, 1e-4)
    unfocused = spkv("train-plda", "--other-weight=0.1", "strong.h5", "utt2spk", "plda.h5")
    assert "no effect without --focus" in unfocused.stderr
    write_list(tmp_path / "focus", [["stranger"]])
    assert "stranger" in spkv.fails("train-plda", "--focus=focus", "strong.h5", "utt2spk", "no.h5")


def test_a_focus_on_nobody_in_training_is_refused(spkv, tmp_path, vectors):
    write_list(tmp_path / "focus", [[name] for name in IDS[:40]])
    write_list(tmp_path / "utts", [[name] for name in IDS[40:]])
    message = spkv.fails("train-plda", "--focus=focus", "--utts=utts", "strong.h5", "utt2spk", "no")
    assert "share no recording" in message


def test_ratios_of_a_weak_and_a_strong_system_are_averaged(spkv, tmp_path, vectors):
    save_archive(tmp_path / "weak.h5", "vectors", IDS, np.random.default_rng(1).random((120, 3)))
    write_list(tmp_path / "trials", [(a, b) for a in IDS[:15] for b in IDS[15:30]])
    for name in "strong", "weak":
        spkv("train-plda", f"{name}.h5", "utt2spk", "plda.h5")
        spkv("enroll", "plda.h5", f"{name}.h5", "models.h5")
        spkv("score", "plda.h5", "models.h5", f"{name}.h5", "trials", f"{name}.txt")
    spkv("apply-fusion", "equal", "strong.txt", "weak.txt", "mean.txt")
    strong, weak, mean = (
        read_scores(tmp_path / f"{name}.txt").values for name in ("strong", "weak", "mean")
    )
    assert strong.std() > 10 * weak.std()
    np.testing.assert_allclose(mean, (strong + weak) / 2, atol=1e-4)
