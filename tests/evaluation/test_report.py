import base64
import csv
import os
import re
import shutil
from html import unescape

import numpy as np
import pytest

from spkv.cli.freshness import Freshness
from spkv.evaluation.metrics import PRESETS, measure
from spkv.io.models import save_model
from spkv.report.experiment import Reference, read_references
from tests.evaluation.cases import crossed_trials, write_scores, write_task
from tests.support import LINEAGE, random_gmm, save_archive, write_list

ODD_NAME = "=<i>$a^$&说"
NOTICE = r"Synthetic <b>voices</b>, $\oops$"


@pytest.fixture
def task(tmp_path):
    """DATA, and EXP with the scores of one system, gmm-ubm."""
    names, scores, is_target, speakers = crossed_trials(np.random.default_rng(0), 12)
    write_task(tmp_path / "data", names, is_target, speakers)
    write_scores(tmp_path / "exp/scores/gmm-ubm.txt", names, scores)
    return names, scores, is_target


def results(folder):
    with (folder / "exp/results.tsv").open(encoding="utf-8") as stream:
        return {row["system"]: row for row in csv.DictReader(stream, dialect="excel-tab")}


def page(folder):
    return (folder / "exp/report.html").read_text(encoding="utf-8")


def images(html):
    return [unescape(base64.b64decode(x).decode()) for x in re.findall(r'base64,([^"]+)"', html)]


def plots(folder):
    return {path.stem for path in (folder / "exp/plots").glob("*.pdf")}


def test_a_full_report(spkv, tmp_path, task):
    names, scores, is_target = task
    better = scores + is_target
    for name in "gft-512", "fishervoice-kernel-t", ODD_NAME:
        write_scores(tmp_path / f"exp/scores/{name}.txt", names, better)
    (tmp_path / "data/notice").write_text(NOTICE)
    (tmp_path / "data/reference.tsv").write_text(
        "system\teer\tmin_dcf_x100\tsource\r\ngmm-ubm\t12.46\t\tA <paper>\r\ngft-512\t9.19\r\n"
    )
    curve = {"curve": [["likelihood", -3.0], ["likelihood", -2.5]]}
    ubm = random_gmm(np.random.default_rng(0), 2, 2)
    save_model(tmp_path / "exp/ubm.h5", ubm, "", LINEAGE, curve)
    save_archive(tmp_path / "exp/v.h5", "vectors", ["a"], np.ones((1, 2)), skipped=["<silent>"])
    spkv(
        "run", "--name", "check", "exp/log/a/b", "eval-eer", "exp/scores/gmm-ubm.txt", "data/trials"
    )
    printed = spkv("report", "data", "exp").stdout

    base, ours = (measure(values, is_target, PRESETS["nist2008"]) for values in (scores, better))
    table = results(tmp_path)
    assert list(table) == ["gmm-ubm", "gft-512", f"'{ODD_NAME}", "fishervoice-kernel-t"]
    row = table["gmm-ubm"]
    assert float(row["eer_percent"]) == pytest.approx(100 * base.eer, abs=0.005)
    assert float(row["eer_low"]) < 100 * base.eer < float(row["eer_high"])
    assert float(row["min_dcf_x100"]) == pytest.approx(100 * base.min_dcf_raw, abs=0.005)
    assert (row["paper_eer_percent"], row["notice"]) == ("12.46", NOTICE)
    html = page(tmp_path)
    for text in printed, unescape(html):
        for phrase in (
            NOTICE,
            ODD_NAME,
            f"+{100 * (1 - ours.eer / base.eer):.1f}",
            "+26.2",
            "Table I",
        ):
            assert phrase in text
    for phrase in "<silent>", "A <paper>", "spkv eval-eer exp/scores", "female", "land":
        assert phrase in unescape(html)
    assert not re.search("<(i|b|silent|paper|script)>|https?:", html)
    assert plots(tmp_path) == {"det", "det-gft", "scores", "tippett", "training"}
    assert [NOTICE in image for image in images(html)] == [True] * 5
    assert ODD_NAME in images(html)[0]


def test_trials_without_labels_leave_no_old_results(spkv, tmp_path, task):
    for part in "enroll", "test":
        shutil.rmtree(tmp_path / "data" / part)
    assert "No intervals" in spkv("report", "data", "exp").stdout
    assert results(tmp_path)["gmm-ubm"]["eer_low"] == ""
    write_scores(tmp_path / "data/trials", task[0], [""] * len(task[0]))
    assert "not evaluated" in spkv("report", "data", "exp").stdout
    assert "gmm-ubm" not in page(tmp_path)
    assert not (tmp_path / "exp/results.tsv").exists()
    assert not plots(tmp_path)


def test_a_bad_score_file_fails_the_report_but_not_the_other_systems(spkv, tmp_path, task):
    write_scores(tmp_path / "exp/scores/short.txt", task[0][1:], task[1][1:])
    assert "1 of the 864 trials" in spkv.fails("report", "data", "exp")
    assert list(results(tmp_path)) == ["gmm-ubm"]
    assert "Left out: short" in page(tmp_path)


def test_outdated_scores_are_left_out_but_new_labels_outdate_nothing(spkv, tmp_path, task):
    names, scores, _ = task
    trials = tmp_path / "data/trials"
    labelled = trials.read_text()
    write_scores(trials, names, [""] * len(names))
    write_scores(tmp_path / "raw", names, scores)
    spkv("run", "--name", "first", "exp/log/1", "apply-fusion", "equal", "raw", "exp/half.txt")
    spkv("run", "exp/log/2", "merge-scores", trials, "exp/half.txt", "exp/scores/jfa.txt")
    trials.write_text(labelled)
    os.utime(tmp_path / "raw")
    spkv("report", "data", "exp")
    assert list(results(tmp_path)) == ["gmm-ubm", "jfa"]
    write_scores(tmp_path / "raw", names, -scores)
    assert (
        "outdated: jfa. The inputs or options of the step first"
        in spkv("report", "data", "exp").stdout
    )
    assert list(results(tmp_path)) == ["gmm-ubm"]


def test_a_plan_is_outdated_by_new_recordings_but_not_by_new_labels(spkv, tmp_path, task):
    data, exp = tmp_path / "data", tmp_path / "exp"
    write_list(data / "train/wav.scp", [(f"r{i}", f"r{i}.wav") for i in range(40)])
    write_list(data / "train/utt2spk", [(f"r{i}", f"s{i // 4}") for i in range(40)])
    write_list(data / "enroll/spk2utt", [(f"m{i}", f"m{i}") for i in range(24)])
    spkv("run", "--name", "plan", exp / "log/plan", "plan-data", data, exp / "plan")
    paths = exp / "plan/all/trials", exp / "scores/gmm-ubm.txt", exp / "scores/jfa.txt"
    spkv("run", exp / "log/jfa", "merge-scores", *paths)
    write_scores(data / "trials", task[0], [""] * len(task[0]))
    assert Freshness(data, exp).changed_step(paths[-1]) is None
    write_list(data / "train/utt2spk", [(f"r{i}", f"s{i // 5}") for i in range(40)])
    assert Freshness(data, exp).changed_step(paths[-1]) == "plan"


def test_reference_columns_go_by_name(tmp_path):
    (tmp_path / "ref").write_text(
        'Source\tnote\tmin_dcf_x100\tEER\tsystem\n"A"\tx\t\t6.0\tjfa\n\t\n'
    )
    assert read_references(tmp_path / "ref") == {"jfa": Reference("6.0", "", "A")}


def test_a_reference_table_parted_by_blanks_is_refused(spkv, tmp_path, task):
    (tmp_path / "data/reference.tsv").write_text("system\teer\tmin_dcf_x100\tsource\njfa 6.02\n")
    assert "reference.tsv, line 2" in spkv.fails("report", "data", "exp")


@pytest.mark.parametrize(
    ("suffix", "start"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("svg", b"<?xml")]
)
def test_plot_det_goes_by_suffix(spkv, tmp_path, task, suffix, start):
    names, _, is_target = task
    write_scores(tmp_path / "perfect/gmm-ubm.txt", names, is_target * 1.0)
    write_scores(tmp_path / "_same.txt", names, is_target * 0.0)
    inputs = "exp/scores/gmm-ubm.txt", "perfect/gmm-ubm.txt", "_same.txt"
    spkv("plot-det", *inputs, "data/trials", f"det.{suffix}")
    content = (tmp_path / f"det.{suffix}").read_bytes()
    assert content.startswith(start)
    if suffix == "svg":
        assert b"perfect/gmm-ubm.txt (0.00)" in content
        assert b"_same.txt (50.00)" in content


def test_plot_det_does_not_take_the_trials_for_its_output(spkv, task):
    inputs = ["exp/scores/gmm-ubm.txt"] * 2
    assert "name the plot last" in spkv.fails("plot-det", *inputs, "data/trials")


def test_a_pdf_embeds_one_font_and_a_second_for_letters_beyond_ascii(spkv, tmp_path, task):
    def fonts(label):
        spkv("plot-det", "--label", label, "exp/scores/gmm-ubm.txt", "data/trials", "det.pdf")
        content = (tmp_path / "det.pdf").read_bytes()
        assert b"/Type3" not in content
        assert b"LastResort" not in content
        return content.count(b"/FontFile2")

    assert (fonts("fishervoice"), fonts("голос")) == (1, 2)


def test_more_processes_give_the_same_report_and_the_same_errors(spkv, tmp_path, task):
    (tmp_path / "data/notice").write_text("<plot det>")

    def made(threads):
        printed = spkv("report", "--threads", threads, "data", "exp").stdout
        pdf = (tmp_path / "exp/plots/det.pdf").read_bytes()
        return printed, results(tmp_path), images(page(tmp_path)), pdf

    assert made(1) == made(3)
    assert len(images(page(tmp_path))) == 3
    assert "&lt;plot det&gt;" in page(tmp_path)
    (tmp_path / "data/trials").write_text("one-word\n")
    assert "trials, line 1" in spkv.fails("report", "--threads=3", "data", "exp")


def test_plots_keep_a_users_own_font(spkv, tmp_path, task):
    (tmp_path / "matplotlibrc").write_text("font.family: serif\n")
    spkv("plot-det", "exp/scores/gmm-ubm.txt", "data/trials", "det.pdf")
    assert set(re.findall(rb"\+(DejaVu\w+)", (tmp_path / "det.pdf").read_bytes())) == {
        b"DejaVuSerif"
    }
