"""The importers on NIST's own lists. Empty files stand in for the audio."""

import csv
import gzip
import re
from collections import Counter

import pytest

from spkv.io.datadir import read_datadir
from tests.nist.releases import write_lines
from tests.nist.test_importers import rows
from tests.support import write_list


@pytest.fixture
def lists(test_data):
    return test_data / "nist/lists"


def stand_in_audio(folder, segments):
    folder.mkdir()
    for segment in set(segments):
        (folder / f"{segment}.sph").touch()


def listed_segments(year):
    training = " ".join(path.read_text() for path in year.rglob("*.trn"))
    (index,) = year.rglob("*.ndx")
    return re.findall(r"(\w+)\.sph", training) + [row[2] for row in rows(index)]


def trial_counts(task):
    enroll = read_datadir(task / "enroll")
    gender = {model: enroll.spk2gender[speaker] for model, speaker in enroll.model2spk.items()}
    return Counter((gender[model], label) for model, _, label in rows(task / "trials"))


def test_sre04_key(spkv, tmp_path, lists):
    stand_in_audio(tmp_path / "audio", (row[0] for row in rows(lists / "sre04/sre04_key-v2.txt")))
    spkv("import-sre04", "--model-key", "none", "audio", lists / "sre04", "all")
    data = read_datadir(tmp_path / "all")
    assert (len(data.ids), len(data.spk2gender)) == (1176, 310)
    assert len(set(data.utt2channel.values())) == 12
    assert data.utt2channel["xaab"] == "cordless-handset"
    assert data.wav["xaab"].endswith("/xaab.sph")  # side B in the key, but mono


def test_sre05_lists_index_and_error_lists(spkv, tmp_path, lists):
    """NIST's key is not available. A stand-in gives one PIN to all that a site's answers join."""
    answers = {(row[0].upper(), row[2]): row[6] for row in rows(lists / "derived/sre2005.ndx")}
    index = rows(lists / "sre05/trials/1conv4w-1conv4w-v2.ndx")
    genders = {name: r[1] for r in index for name in (r[0], f"{r[2]}:{r[3].lower()}")}
    person = {name: {name} for name in genders}
    for model, test in (pair for pair, answer in answers.items() if answer == "target"):
        joined = person[model] | person[test]
        person.update(dict.fromkeys(joined, joined))
    number = {name: position for position, name in enumerate(person)}
    key = []
    for name, gender in genders.items():
        model, (segment, side) = ("xxxx", name.split(":")) if ":" in name else (name, ("xxxx", "x"))
        pin = number[min(person[name])]
        key.append((model, segment, "eng", 1, side, pin, "-", "xx", gender, *["-"] * 14))
    write_lines(tmp_path / "key", key)
    stand_in_audio(tmp_path / "audio", listed_segments(lists / "sre05"))
    # The site added its last error after it had made its answers.
    errors = [row for row in rows(lists / "sre05/testseg-error-v1.txt") if row[0] != "nlpp"]
    write_lines(tmp_path / "errors", errors)
    options = ["--key", "key", "--test-errors", "errors", "--task", "task"]
    options += ["--model-errors", lists / "sre05/model-errors-v0.txt"]

    roots = ["audio", lists / "sre05/train", lists / "sre05/trials"]
    log = spkv("import-sre05", *options, *roots, "all").stderr
    assert "274 male and 372 female models" in log
    assert "13624 male and 17794 female trials" in log
    found = {
        (model, test.replace("-", ":")): label
        for model, test, label in rows(tmp_path / "task/trials")
    }
    assert found == answers
    assert trial_counts(tmp_path / "task") == {
        ("m", "target"): 1231,
        ("m", "nontarget"): 12317,
        ("f", "target"): 1532,
        ("f", "nontarget"): 16114,
    }


@pytest.mark.parametrize("model_key", ["sre06_model_key.txt", "sre06_model_key_v7.txt"])
def test_sre06_lists_and_keys(spkv, tmp_path, lists, model_key):
    """Only the first nine columns of the test key are available."""
    short = rows(lists / "derived/sre06_test_seg_key_short.txt")
    write_lines(tmp_path / "key", [(*row, "t0001", "xx", *"----", "nontarget") for row in short])
    stand_in_audio(tmp_path / "audio", listed_segments(lists / "sre06") + [row[0] for row in short])
    options = ["--key", "key", "--model-key", lists / "sre06" / model_key, "--task", "task"]
    log = spkv("import-sre06", *options, "audio", lists / "sre06", "all").stderr
    assert "354 male and 462 female models" in log
    assert "23292 male and 30674 female trials" in log
    data = read_datadir(tmp_path / "all")
    assert data.utt2spk["kdew-b"] == "mixer-103112"
    assert data.utt2channel["kdew-b"] == "cordless-earbud"
    assert "paaa-b" not in data.wav  # a room microphone
    assert "T1794" not in read_datadir(tmp_path / "task/enroll").spk2utt  # in the error list


def test_a_real_sre08_submission_is_written_again(spkv, tmp_path, lists):
    with gzip.open(lists / "sre08/tno-short2-short3.submission.gz", "rt") as stream:
        real = list(csv.reader(stream, delimiter=" "))
    write_list(tmp_path / "scores", [(row[4], f"{row[5]}-{row[6]}", row[8]) for row in real])
    models = rows(lists / "derived/sre2008.trn")
    write_list(tmp_path / "enroll/wav.scp", [(row[0], row[2]) for row in models])
    write_list(tmp_path / "enroll/spk2gender", [row[:2] for row in models])
    spkv("write-submission", "--task", "sre08", "scores", "enroll", "submission")
    written = rows(tmp_path / "submission")
    assert len(written) == 98776
    assert [row[:8] for row in written] == [row[:8] for row in real]
    assert [float(row[8]) for row in written] == pytest.approx(
        [float(row[8]) for row in real], 1e-7
    )
