"""validate-data, subset-data, combine-data and write-submission, and the lists beneath them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from spkv.base.errors import UserError
from spkv.io.datadir import DataDir, Segment, read_datadir, write_datadir
from tests.nist.test_importers import rows
from tests.support import write_list


def corpus(speakers, recordings=3, prefix=""):
    """A speaker's name starts with the gender."""
    utt2spk = {f"{prefix}{s}/{take}": s for s in speakers for take in range(recordings)}
    wav = {name: f"my audio/{name}.wav" for name in utt2spk}
    return DataDir(wav, utt2spk=utt2spk, spk2gender={s: s[0] for s in speakers})


EVERY_LIST = DataDir(
    wav={"call": "a call.sph:B", "007": "sph2pipe -c 1 other.sph |"},
    segments={
        "a/b": Segment("call", 0, 1.5),
        "話": Segment("call", 2, -1),
        ".": Segment("007", 0, 3, 0),
    },
    utt2spk={"a/b": "ann", "話": "ann", ".": "bob"},
    spk2utt={"ann1": ["a/b"], "ann2": ["a/b", "話"], "bob1": ["."]},
    spk2gender={"ann": "f", "bob": "m"},
    utt2channel={".": "cell"},
    model2spk={"ann1": "ann", "ann2": "ann", "bob1": "bob"},
    utt2sitting={"話": "monday"},
)


def test_lists_round_trip_and_a_rewrite_leaves_only_the_users_files(tmp_path):
    write_datadir(tmp_path, EVERY_LIST)
    assert read_datadir(tmp_path) == EVERY_LIST
    (tmp_path / "text").write_text("mine")
    write_datadir(tmp_path, DataDir({"a": "a.wav"}))
    assert {path.name for path in tmp_path.iterdir()} == {"wav.scp", "text"}


def test_a_failed_write_leaves_the_old_lists(tmp_path):
    def interrupted():
        yield ["a"]
        raise KeyboardInterrupt

    write_datadir(tmp_path, EVERY_LIST)
    before = sorted(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt):
        write_datadir(tmp_path, corpus(["m1"]), {"last": interrupted()})
    assert read_datadir(tmp_path) == EVERY_LIST
    assert sorted(tmp_path.iterdir()) == before


def test_a_subset_cuts_every_list():
    assert EVERY_LIST.subset(["話", "stranger"]) == DataDir(
        {"call": "a call.sph:B"},
        {"話": Segment("call", 2, -1)},
        {"話": "ann"},
        {"ann2": ["話"]},
        {"ann": "f"},
        {},
        {"ann2": "ann"},
        {"話": "monday"},
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("utt2spk", "a/b ann\n", "2 of the 3 ids in .*segments"),
        ("utt2channel", "stranger cell\n", "'stranger'.* not among the 3"),
        ("spk2utt", "ann1 stranger\n", "'stranger'.* not among the 3"),
        ("spk2gender", "ann f\n", "lacks 1 speakers .'bob'"),
        ("model2spk", "ann1 ann\n", "'ann2', 'bob1'"),
        ("wav.scp", "call a.wav\n", "'007'"),
        ("wav.scp", "call a.wav\ncall b.wav\n", "line 2: 'call' is already on line 1"),
        ("wav.scp", "\n", "empty"),
        ("segments", "a/b call 2 1\n", "line 1: expected 0 <= start < end"),
        ("segments", "a/b call 0 nan\n", "line 1: expected 0 <= start < end"),
        ("segments", "a/b call 0,5 1,5\n", "line 1: expected 'segment recording start end'"),
    ],
)
def test_lists_that_disagree_are_refused(tmp_path, name, text, message):
    write_datadir(tmp_path, EVERY_LIST)
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read_datadir(tmp_path)


def test_subset_data_samples_by_gender_however_the_lists_are_saved(spkv, tmp_path):
    few, many = corpus(["m0", "f0"], 1), corpus([f"{g}{n}" for g in "mf" for n in range(1, 7)], 5)
    write_datadir(tmp_path / "few", few)
    write_datadir(tmp_path / "many", many)
    spkv("combine-data", "few", "many", "all")
    options = ["--min-per-speaker", 2, "--max-per-speaker", 2, "--num-speakers", 4]
    spkv("subset-data", *options, "all", "some")
    some = read_datadir(tmp_path / "some")
    assert Counter(some.spk2gender.values()) == {"m": 4, "f": 4}
    assert set(Counter(some.utt2spk.values()).values()) == {2}

    for path in (tmp_path / "all").iterdir():
        lines = [line.replace(" ", " \t", 1) for line in reversed(path.read_text().splitlines())]
        path.write_text("\ufeff" + "\r\n\r\n".join(lines))
    spkv("subset-data", *options, "all", "again")
    assert read_datadir(tmp_path / "again") == some


def test_subset_data_by_lists_gender_and_exclusion(spkv, tmp_path):
    write_datadir(tmp_path / "all", corpus(["m1", "m2", "m3", "f1"]))
    write_datadir(tmp_path / "test", corpus(["m2"], prefix="other-"))
    write_list(tmp_path / "speakers", [["m1"], ["m2"], ["f1"]])
    spkv(
        "subset-data", "--speakers", "speakers", "--gender", "m", "--exclude", "test", "all", "out"
    )
    assert read_datadir(tmp_path / "out") == corpus(["m1"])
    message = spkv.fails("subset-data", "--utts", "speakers", "all", "out")
    assert "none of the 3 ids in speakers ('m1', ...) is among the 12 in all ('m1/0'" in message
    assert "leave none" in spkv.fails("subset-data", "--min-per-speaker", 4, "all", "out")
    assert "both an input and the output" in spkv.fails("subset-data", "all", "all")
    assert read_datadir(tmp_path / "out") == corpus(["m1"])


def test_combine_data_merges_speakers_and_keeps_evaluation_out(spkv, tmp_path):
    write_datadir(tmp_path / "a", corpus(["m1", "m2", "m3"]))
    write_datadir(tmp_path / "b", corpus(["m1", "m2"], prefix="b-"))
    renamed = DataDir({"x": "my audio/m3/0.wav"}, utt2spk={"x": "model"}, model2spk={"model": "m2"})
    write_datadir(tmp_path / "enroll", renamed)
    for _ in range(2):
        spkv("combine-data", "--exclude", "enroll", "a", "b", "out")
    assert Counter(read_datadir(tmp_path / "out").utt2spk.values()) == {"m1": 6, "m3": 2}
    assert "name the output last" in spkv.fails("combine-data", "a", "b")


def test_combine_data_refuses_or_reconciles_disputes(spkv, tmp_path):
    first = corpus(["m1", "m2", "m3"], 2)
    second = DataDir(
        {name: f"elsewhere/{name}" for name in first.wav},
        utt2spk=first.utt2spk | {"m2/1": "m1"},
        spk2gender=first.spk2gender | {"m3": "f"},
    )
    write_datadir(tmp_path / "a", first)
    write_datadir(tmp_path / "b", second)
    assert "a/utt2spk and b/utt2spk disagree on 'm2/1'" in spkv.fails(
        "combine-data", "a", "b", "out"
    )
    spkv("combine-data", "--reconcile", "a", "b", "out")
    assert read_datadir(tmp_path / "out") == first.subset(["m1/0", "m1/1", "m2/0"])


def test_combine_data_joins_segments_with_whole_files(spkv, tmp_path):
    write_datadir(tmp_path / "a", EVERY_LIST)
    write_datadir(tmp_path / "b", corpus(["m1"], 1))
    spkv("combine-data", "a", "b", "out")
    joined = read_datadir(tmp_path / "out")
    assert joined.subset(EVERY_LIST.ids) == EVERY_LIST
    assert joined.segments["m1/0"] == Segment("m1/0", 0, -1)
    assert joined.spk2utt["m1"] == ["m1/0"]


def test_validate_data_lists_every_unreadable_recording(spkv, tmp_path):
    soundfile.write(tmp_path / "call.sph", np.zeros((8000, 2)), 8000, "ULAW", format="NIST")
    (tmp_path / "half.sph").write_bytes((tmp_path / "call.sph").read_bytes()[:9000])
    wav = {"good": "call.sph:B", "mixed": "call.sph", "half": "half.sph:A", "gone": "gone.wav"}
    write_datadir(tmp_path / "data", DataDir(wav | {"piped": "touch ran |"}))
    assert "3 of the 5 recordings" in spkv.fails("validate-data", "data")
    log = spkv("validate-data", "--max-bad", 0.6, "data").stderr
    assert all(reason in log for reason in ("no side is named", "cut short", "No such file"))
    assert not (tmp_path / "ran").exists()
    late = DataDir({"good": wav["good"]}, {"late": Segment("good", 0.5, 9)})
    write_datadir(tmp_path / "data", late)
    assert "'late'" in spkv.fails("validate-data", "data")


def test_validate_data_checks_a_recipes_folder(spkv, tmp_path):
    check = ("validate-data", "--audio", "none", "data")
    write_datadir(tmp_path / "data/train", corpus(["m1", "m2"]))
    write_datadir(tmp_path / "data/enroll", corpus(["m3"], 1))
    write_datadir(tmp_path / "data/test", corpus(["m3", "m4"], 1, "t-"))
    for model in "m3", "m3/0":
        write_list(tmp_path / "data/trials", [(model, "t-m3/0"), (model, "t-m4/0")])
        spkv(*check)
    write_datadir(tmp_path / "data/train", corpus(["m1", "m4"]))
    assert "3 recordings in data/train ('m4/0'" in spkv.fails(*check)
    write_list(tmp_path / "data/trials", [("m3", "stranger")])
    assert "'stranger'" in spkv.fails(*check)


def test_write_submission(spkv, tmp_path):
    enroll = replace(corpus(["f1"], 1), spk2utt={"M7001": ["f1/0"]})
    write_datadir(tmp_path / "enroll", enroll)
    write_list(tmp_path / "sided", [("M7001", "nfhs-b", 2.3), ("M7001", "nfhs-a", 2.29)])
    write_list(tmp_path / "mono", [("M7001", "xaab", -1)])
    result = spkv("write-submission", "--task", "sre05", "sided", "enroll", "-")
    assert result.stdout.splitlines() == [
        "1conv4w n 1conv4w f M7001 nfhs b t 2.3",
        "1conv4w n 1conv4w f M7001 nfhs a f 2.29",
    ]
    assert "not known to be calibrated" in result.stderr
    spkv("write-submission", "--task", "sre04", "--threshold", -2, "mono", "enroll", "out")
    assert rows(tmp_path / "out") == [["1side", "n", "1side", "f", "M7001", "xaab", "t", "-1"]]
    assert "such as nfhs-b" in spkv.fails(
        "write-submission", "--task", "sre08", "mono", "enroll", "out"
    )
