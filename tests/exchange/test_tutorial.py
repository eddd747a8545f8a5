"""The tutorial and the API's page, on a small corpus of synthetic voices; then `verify`."""

import json
import shutil
import sys

import numpy as np
import pytest
import soundfile

from spkv.io.datadir import read_datadir
from spkv.simulation.voices import Voice, speak
from tests.exchange.manual import code_of, run_in
from tests.support import Runner


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("my work")


@pytest.fixture(scope="module")
def spkv(folder):
    return Runner(folder)


@pytest.fixture(scope="module", autouse=True)
def printed(folder):
    rng = np.random.default_rng(0)

    def record(voice, name):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, speak(voice, 3, rng), 8000)

    for speaker in range(28):
        voice = Voice.draw("mf"[speaker % 2], rng)
        for name in ("monday/1.wav", "monday/2.flac", "next friday/1.wav", "next friday/2.wav"):
            record(voice, f"audio/话者 {speaker}/{name}")
    voice = Voice.draw("f", rng)
    record(voice, "known.wav")
    record(voice, "questioned.wav")
    record(Voice.draw("m", rng), "other.wav")
    return run_in(folder, "bash", "-ec", code_of("tutorial.md", "sh"))


def test_it_ends_in_a_report_and_a_likelihood_ratio(spkv, folder, printed):
    assert "ivector-plda" in (folder / "exp/report.html").read_text()
    result = spkv("eval-eer", "--json", "exp/scores/ivector-plda.txt", "data/task/trials")
    assert json.loads(result.stdout)["eer"] < 0.3
    other = spkv("verify", "exp/calibration.h5", "known.wav", "other.wav")
    itself = spkv("verify", "--json", "exp/calibration.h5", "known.wav", "known.wav")
    assert json.loads(itself.stdout)["llr"] > max(0, float(other.stdout))
    assert "Natural logarithm" in other.stderr


def test_the_api_s_page_agrees_with_verify(folder, printed):
    llr = run_in(folder, sys.executable, "-c", code_of("api.md", "python") + "print(llr)")
    assert float(llr) == pytest.approx(float(printed.splitlines()[-1]), abs=1e-3)


def test_verify_gives_the_recipe_s_score_after_a_move(spkv, folder):
    shutil.copytree(folder / "exp", folder / "moved")
    model, test, score = (folder / "exp/scores/ivector-plda.txt").read_text().split()[:3]
    audio = read_datadir(folder / "data/all").wav
    arguments = ("moved/scores/ivector-plda.txt", audio[model], audio[test])
    result = json.loads(spkv("verify", "--json", *arguments).stdout)
    assert result == {"score": pytest.approx(float(score), abs=1e-3), "llr": None}
    shutil.copy(folder / "moved/ivector/ubm.h5", folder / "moved/ivector/plda.h5")
    assert "has changed since" in spkv.fails("verify", *arguments)


def test_verify_refuses_what_it_cannot_judge(spkv, folder):
    soundfile.write(folder / "silence.wav", np.zeros(8000), 8000)
    message = spkv.fails("verify", "exp/calibration.h5", "known.wav", "silence.wav")
    assert "silence.wav: all zeros" in message
    assert "absent.wav" in spkv.fails("verify", "exp/calibration.h5", "absent.wav", "known.wav")
    assert "holds plda" in spkv.fails("verify", "exp/ivector/plda.h5", "known.wav", "known.wav")


def test_verify_follows_a_transformed_and_normalised_system_of_each_gender(spkv, folder):
    script = """
        lists=exp/plan/pooled/all feats=exp/ivector
        source recipes/common.sh
        start_experiment exp
        step a train-ubm --num-gauss 4 --num-iters 1 $feats/train-feats.h5 exp/root.h5
        step b adapt-cd-gmm exp/root.h5 $feats/train-feats.h5 channels exp/channels.h5
        for part in enroll test; do
            step $part apply-feature-map exp/channels.h5 $feats/$part-feats.h5 exp/$part.h5
        done
        step c enroll --relevance 3 exp/root.h5 exp/enroll.h5 exp/models.h5
        for gender in m f; do
            step $gender score --top-c 2 --norm z --z-cohort exp/test.h5 --z-utts exp/$gender.utts \
                exp/root.h5 exp/models.h5 exp/test.h5 exp/$gender.trials exp/$gender/scores.txt
        done
        step d merge-scores data/task/trials exp/{m,f}/scores.txt exp/gendered.txt
    """
    train = read_datadir(folder / "data/task/train").ids
    (folder / "channels").write_text("".join(f"{name} {name[-3:]}\n" for name in train))
    trials = (folder / "data/task/trials").read_text().splitlines(keepends=True)
    tests = read_datadir(folder / "data/task/test").ids
    for half, gender in enumerate("mf"):
        (folder / f"exp/{gender}.trials").write_text("".join(trials[half::2]))
        (folder / f"exp/{gender}.utts").write_text("\n".join(tests[half::2]))
    run_in(folder, "bash", "-c", script)
    model, test, score = (folder / "exp/f/scores.txt").read_text().split()[:3]
    audio = read_datadir(folder / "data/all").wav
    arguments = ("exp/gendered.txt", audio[model], audio[test])
    assert "--gender" in spkv.fails("verify", *arguments)
    result = spkv("verify", "--gender", "f", *arguments)
    assert float(result.stdout) == pytest.approx(float(score), abs=1e-3)
    assert "no likelihood ratio" in result.stderr
