import gzip
import json

import numpy as np
import pytest

from spkv.evaluation.metrics import PRESETS, measure
from spkv.io.scores import Scores
from spkv.io.scores import write_scores as save_scores
from spkv.io.trials import read_trials
from tests.evaluation.cases import crossed_trials, write_scores, write_task
from tests.support import LINEAGE, write_list

MAPS = "--model2spk", "model2spk", "--test2spk", "test2spk"
SCORES = "a x 1\na y 3\nb x 0\nb y 2\n"
TRIALS = "a x target\na y target\nb x nontarget\nb y nontarget\n"


@pytest.fixture
def task(tmp_path):
    names, scores, is_target, speakers = crossed_trials(np.random.default_rng(0), 12)
    write_task(tmp_path, names, is_target, speakers)
    write_scores(tmp_path / "scores", names[::-1], scores[::-1])
    return names, scores, is_target, speakers


def figures(spkv, *options):
    return json.loads(spkv("eval-eer", "--json", *options, "scores", "trials").stdout)


def eer_of(scores, is_target, chosen=slice(None)):
    return pytest.approx(measure(scores[chosen], is_target[chosen], PRESETS["nist2008"]).eer)


def test_a_real_submission_gives_its_published_figures(spkv, tmp_path, test_data):
    folder = test_data / "nist/lists/sre08"
    submission = gzip.decompress((folder / "tno-short2-short3.submission.gz").read_bytes())
    (tmp_path / "scores").write_bytes(submission)
    truth = gzip.decompress((folder / "short2-short3.truth.csv.gz").read_bytes()).decode()
    rows = [line.split(",") for line in truth.splitlines()[1:]]
    write_list(tmp_path / "trials", [(row[0], f"{row[1]}-{row[2]}", row[3]) for row in rows[::-1]])
    found = figures(spkv)
    assert (found["targets"], found["nontargets"]) == (20449, 78327)
    rates = [found[name] for name in ("eer_closest", "min_dcf_raw", "act_dcf_raw", "eer")]
    assert rates == pytest.approx([0.05623803, 0.03221064, 0.03375549, 0.05617778], abs=5e-9)
    assert (found["cllr"], found["min_cllr"]) == pytest.approx((0.2501407, 0.2237935), abs=5e-8)


@pytest.mark.parametrize(("side", "suffix"), [("A ", "-a"), ("", "")])
def test_a_submissions_decisions_give_the_actual_dcf(spkv, tmp_path, side, suffix):
    lines = f"1side n 1side m 7 XABC {side}T -5\n1side n 1side m 8 xabc {side}f 9\n"
    (tmp_path / "scores").write_text(lines)
    write_list(tmp_path / "trials", [(7, f"xabc{suffix}", "tgt"), (8, f"xabc{suffix}", "imp")])
    assert figures(spkv)["act_dcf"] == 0
    assert figures(spkv, "--threshold", 0)["act_dcf_raw"] == pytest.approx(1.09)


def test_scores_are_joined_by_id_and_further_ones_ignored(spkv, tmp_path, task):
    with (tmp_path / "scores").open("a") as stream:
        stream.write("another trial 9\n")
    found = figures(spkv)
    assert found["eer"] == eer_of(*task[1:3])
    assert "intervals" not in found
    assert f"{100 * found['eer']:.2f}" in spkv("eval-eer", "scores", "trials").stdout


def test_costs_come_from_a_preset_and_options(spkv, task):
    found = figures(spkv, "--costs", "nist2010", "--c-miss", 4)
    assert found["costs"] == {"c_miss": 4, "c_fa": 1, "p_target": 0.001}
    assert found["min_dcf_raw"] == pytest.approx(0.004 * found["min_dcf"])


def test_fallback_trials_are_counted(spkv, tmp_path, task):
    trials = read_trials(tmp_path / "trials")
    scores = Scores(trials, task[1], "system", frozenset(["m0"]), frozenset(["t0"]))
    save_scores(tmp_path / "scores", scores, LINEAGE)
    assert figures(spkv)["fallback_trials"] == 36 + 24 - 1


def test_intervals_and_a_paired_test_with_any_number_of_threads(spkv, tmp_path, task):
    names, scores, is_target, _ = task
    write_scores(tmp_path / "worse", names, scores - is_target)
    found = figures(spkv, *MAPS, "--compare", "worse")
    assert found["intervals"]["eer"][0] < found["eer"] < found["intervals"]["eer"][1]
    difference = found["comparison"]["difference"]["eer"]
    assert difference["value"] == pytest.approx(found["eer"] - found["comparison"]["other"]["eer"])
    assert difference["p_value"] < 0.05
    assert figures(spkv, *MAPS, "--compare", "worse", "--threads", 3) == found
    text = spkv("eval-eer", *MAPS, "--compare", "worse", "scores", "trials").stdout
    assert f"{100 * difference['value']:+.2f}" in text


def test_data_gives_breakdowns(spkv, tmp_path, task):
    names, scores, is_target, speakers = task
    listed = [(*name, "early") for name in names[:200]] + [(*names[0], "one"), ("m", "t", "no")]
    write_list(tmp_path / "conditions", listed + listed[:5])
    (tmp_path / "notice").write_text("Simulated.\n")
    found = figures(spkv, "--data", ".")
    conditions = found["conditions"]
    model_side, test_side = np.array([[int(part[1:]) % 2 for part in name] for name in names]).T
    expected = {
        "male": speakers.models % 2 == 1,
        "female": speakers.models % 2 == 0,
        "same channel": model_side == test_side,
        "cell / land": (model_side == 0) & (test_side == 1),
        "early": slice(200),
    }
    for name, chosen in expected.items():
        assert conditions[name]["eer"] == eer_of(scores, is_target, chosen)
    assert conditions["one"] is None
    assert "no" not in conditions
    assert "intervals" in conditions["male"]
    assert "intervals" not in conditions["early"]  # three speakers
    assert "Simulated." in spkv("eval-eer", "--data", ".", "scores", "trials").stdout


@pytest.mark.parametrize("options", [["--bootstrap", 500], ["--compare", "scores"], MAPS[:2]])
def test_intervals_need_both_speaker_maps(spkv, task, options):
    assert "--test2spk" in spkv.fails("eval-eer", *options, "scores", "trials")


@pytest.mark.parametrize(
    ("rows", "phrase"),
    [
        ([(f"t{i}", f"p{i // 3}") for i in range(35)], "1 of the 36 ids"),
        ([(f"t{i}", f"q{i // 3}") for i in range(36)], "one name in both"),
    ],
)
def test_a_speaker_map_that_does_not_fit_is_refused(spkv, tmp_path, task, rows, phrase):
    write_list(tmp_path / "test2spk", rows)
    assert phrase in spkv.fails("eval-eer", *MAPS, "scores", "trials")


@pytest.mark.parametrize(
    ("scores", "trials"),
    [
        ("\ufeffb  y\t2\r\n\r\n b x 0 \r\na y 3e0\r\na x +1.", TRIALS),
        (SCORES, "\ufeffb y IMP\r\n\r\nb\tx NonTarget\r\na y tgt\r\na x Target"),
        (SCORES, "1 a x\n1 a y\n0 b x\n0 b y\n"),
        (
            "007 . 1\n007 说/话.wav 3\n7 . 0\n7 说/话.wav 2\n",
            "007 . tgt\n007 说/话.wav tgt\n7 . imp\n7 说/话.wav imp\n",
        ),
    ],
)
def test_files_as_people_save_them(spkv, tmp_path, scores, trials):
    (tmp_path / "scores").write_bytes(scores.encode())
    (tmp_path / "trials").write_bytes(trials.encode())
    assert figures(spkv)["eer"] == 0.25


@pytest.mark.parametrize(
    ("scores", "trials", "phrase"),
    [
        (SCORES[:-6], TRIALS, "1 of the 4 trials in trials ('b y') are missing"),
        (SCORES + "a x 5\n", TRIALS, "1 of its 5 trials are repeated ('a x')"),
        ("x a 1\ny a 3\nx b 0\ny b 2\n", TRIALS, "4 are there with model and test swapped"),
        (SCORES.replace("3", "nan"), TRIALS, "scores, line 2"),
        (SCORES.replace("3", "3,5"), TRIALS, "'3,5'"),
        ("", TRIALS, "scores is empty"),
        (TRIALS, SCORES, "trials, line 1: unknown label '1'"),
        (SCORES, TRIALS.replace("y nontarget", "y maybe"), "line 4: unknown label 'maybe'"),
        (SCORES, TRIALS.replace("non", ""), "4 target and 0 non-target"),
        (SCORES, "a x\nb y\n", "none of the 2 trials in trials has a label"),
        (SCORES, "a" * 3_000_000, "longer than the limit"),
    ],
    ids=range(11),
)
def test_bad_files_are_refused(spkv, tmp_path, scores, trials, phrase):
    (tmp_path / "scores").write_text(scores)
    (tmp_path / "trials").write_text(trials)
    assert phrase in spkv.fails("eval-eer", "scores", "trials")
