"""The importers on miniature releases, whose audio files are empty since none is opened."""

import shutil

import pytest

from spkv.io.datadir import read_datadir
from spkv.io.wav_scp import parse_source
from tests.nist import releases
from tests.nist.releases import Studio, people, write_lines


@pytest.fixture
def studio():
    return Studio()


def rows(path):
    return [line.split() for line in path.read_text().splitlines()]


def true_speakers(data, studio):
    """Who speaks in each recording, going by the file and the channel that wav.scp names."""
    sources = {name: parse_source(entry) for name, entry in data.wav.items()}
    return {
        name: studio.speaker[
            s.location.rpartition("/")[2].lower().removesuffix(".sph"),
            "" if s.channel is None else "ab"[s.channel],
        ]
        for name, s in sources.items()
    }


def read_checked(folder, studio, prefix="mixer"):
    data = read_datadir(folder)
    pins = true_speakers(data, studio)
    assert data.utt2spk == {name: f"{prefix}-{pin}" for name, pin in pins.items()}
    assert data.genders() == {name: releases.gender_of(pin) for name, pin in pins.items()}
    return data


def checked_trials(task, studio):
    enroll, test = read_checked(task / "enroll", studio), read_checked(task / "test", studio)
    trials = rows(task / "trials")
    for model, name, label in trials:
        (recording,) = enroll.spk2utt[model]
        assert enroll.model2spk[model] == enroll.utt2spk[recording]
        assert (label == "target") == (enroll.utt2spk[recording] == test.utt2spk[name])
    return trials


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_sre04_has_whole_mono_sides_and_its_trials(spkv, tmp_path, studio):
    roots = releases.lay_out_sre04(tmp_path / "the discs", studio, people(1000, 3))
    spkv("import-sre04", "--task", "task", *roots, "all")
    data = read_checked(tmp_path / "all", studio)
    assert len(data.ids) == 6 * (8 + 2)
    assert len(rows(tmp_path / "all/core")) == 6 * (1 + 2)
    assert sorted(data.utt2channel.values()) == ["cellular-headset"] * 6 + ["landline-handset"] * 6
    assert len(checked_trials(tmp_path / "task", studio)) == 2 * 3 * 6

    write_lines(tmp_path / "handsets", [("1001", "taaa.sph", "Ear-bud", "Cordless")])
    spkv("import-sre04", "--handsets", "handsets", *roots, "all")
    assert read_datadir(tmp_path / "all").utt2channel["taaa"] == "cordless-earbud"
    write_lines(tmp_path / "handsets", [("taaa", 3, 1)])
    assert "no line has" in spkv.fails("import-sre04", "--handsets", "handsets", *roots, "all")


def test_sre05_applies_the_error_lists(spkv, tmp_path, studio):
    roots = releases.lay_out_sre05(tmp_path, studio, people(2000, 3))
    spkv("import-sre05", "--task", "task", *roots, "all")
    index = rows(roots[1] / "data/trials/1conv4w-1conv4w-v2.ndx")
    kept = [r for r in index[1:] if r[0] != index[-1][0] and r[2] != index[-1][2]]
    trials = checked_trials(tmp_path / "task", studio)
    assert [row[:2] for row in trials] == [[r[0], f"{r[2]}-{r[3].lower()}"] for r in kept]
    assert len(read_checked(tmp_path / "all", studio).ids) == 6 * (8 + 2) - 1
    enroll, test = (read_datadir(tmp_path / "task" / part) for part in ("enroll", "test"))
    assert enroll.utt2channel[enroll.spk2utt["M7001"][0]] == "landline-handset"
    conditions = rows(tmp_path / "task/conditions")
    assert len(conditions) == len(trials)
    for model, name, condition in conditions:
        same = enroll.utt2channel[enroll.spk2utt[model][0]] == test.utt2channel[name]
        assert condition == ("same-phone-type" if same else "different-phone-type")


def test_sre06_drops_bad_trials_and_room_microphones(spkv, tmp_path, studio):
    roots = releases.lay_out_sre06(tmp_path, studio, people(3000, 3))
    spkv("import-sre06", "--task", "task", "--gender", "m", *roots, "all")
    assert len(checked_trials(tmp_path / "task", studio)) == 3 * 6 - 1
    data = read_checked(tmp_path / "all", studio)
    assert len(data.ids) == 6 * (8 + 2)
    assert len(data.utt2channel) == 6 * (1 + 2)  # "mix" is no label


def test_sre08_goes_by_nists_flags(spkv, tmp_path, studio):
    roots = releases.lay_out_sre08(tmp_path, studio, people(4000, 3), impostor="4100")
    spkv("import-sre08", "--task", "task", *roots, "all")
    assert len(read_checked(tmp_path / "all", studio).ids) == 6 + 7 * 3  # no interviews
    everything = checked_trials(tmp_path / "task", studio)
    assert len(everything) == 3 * (4 + 3) * (3 + 4)
    flagged = [row[:2] for row in rows(tmp_path / "task/conditions") if row[2] == "condition-6"]
    assert len(flagged) == 3 * (4 + 3) * 3 - 6

    spkv("import-sre08", "--task", "task", "--condition", "6", "--gender", "m", *roots, "all")
    men = read_datadir(tmp_path / "task/enroll").spk2utt
    assert len(men) == 3
    trials = checked_trials(tmp_path / "task", studio)
    assert [row[:2] for row in trials] == [pair for pair in flagged if pair[0] in men]


def test_sre08_refuses_a_segment_key_that_contradicts_the_trials(spkv, tmp_path, studio):
    roots = releases.lay_out_sre08(tmp_path, studio, people(4000, 2), impostor="4100")
    edit(next(tmp_path.rglob("*.segment.key")), "400", "500")
    assert "--segment-key none" in spkv.fails("import-sre08", *roots, "all")
    result = spkv("import-sre08", "--segment-key", "none", "--task", "task", *roots, "all")
    assert "4 test sides have no PIN" in result.stderr
    edit(next(tmp_path.rglob("*.trial.key")), "is_5,is_6", "is_6,is_5")
    assert "line 1: expected the header" in spkv.fails("import-sre08", *roots, "all")


@pytest.mark.parametrize(("part", "sides"), [("phase2", 24), ("phase3", 24), ("cell2", 22)])
def test_switchboard(spkv, tmp_path, studio, part, sides):
    roots = releases.lay_out_switchboard(tmp_path, studio, part, people(1000, 3))
    spkv("import-switchboard", *roots, "all")
    assert len(read_checked(tmp_path / "all", studio, "swb").ids) == sides


def test_switchboard_refuses_other_columns_and_mixed_corpora(spkv, tmp_path, studio):
    (root,) = releases.lay_out_switchboard(tmp_path / "ldc", studio, "phase3", people(1000, 3))
    edit(root / "DISC1/docs/callstat.tbl", ",0,0,", ",0,")
    assert "columns are not those known" in spkv.fails("import-switchboard", root, "all")
    releases.lay_out_switchboard(tmp_path / "ldc", studio, "cell2", people(1000, 3))
    assert "found Cellular 2 and Phase 3" in spkv.fails("import-switchboard", "ldc", "all")


def test_links_loops_and_letter_case_change_nothing(spkv, tmp_path, studio):
    roots = releases.lay_out_sre05(tmp_path / "ldc", studio, people(2000, 2))
    spkv("import-sre05", "--task", "plain", *roots, "all")
    for path in [*tmp_path.rglob("*.trn"), *tmp_path.rglob("*.ndx"), *tmp_path.rglob("*.txt")]:
        text = "\ufeff" + path.read_text().swapcase().replace(" ", " \t ").replace("\n", "\n\n")
        path.rename(path.with_name(path.name.upper())).write_text(text.rstrip())
    (tmp_path / "links").mkdir()
    (tmp_path / "links/discs").symlink_to(tmp_path / "ldc")
    (tmp_path / "links/loop").symlink_to(tmp_path / "links")
    spkv("import-sre05", "--task", "odd", "links", "all")
    for name in "trials", "conditions", "enroll/spk2utt", "test/utt2spk", "test/utt2channel":
        assert (tmp_path / "odd" / name).read_text() == (tmp_path / "plain" / name).read_text()


def test_a_forgotten_part_key_or_output_is_named(spkv, tmp_path, studio):
    *discs, keys = releases.lay_out_sre06(tmp_path, studio, people(3000, 2))
    assert "no file named sre06_test_seg_key_v*.txt" in spkv.fails("import-sre06", *discs, "all")
    assert "name the output folder last" in spkv.fails("import-sre06", *discs, keys)
    some = [*discs[:2], keys]
    assert "4 of 40 sides have no audio" in spkv.fails("import-sre06", *some, "all")
    message = spkv.fails("import-sre06", "--allow-missing", "--task", "task", *some, "all")
    assert "4 of the 12 files that the trials need" in message
    assert not (tmp_path / "all").exists() and not (tmp_path / "task").exists()
    spkv("import-sre06", "--allow-missing", *some, "all")
    assert len(read_datadir(tmp_path / "all").ids) == 36


def test_two_versions_of_a_key_need_a_choice(spkv, tmp_path, studio):
    roots = releases.lay_out_sre06(tmp_path, studio, people(3000, 2))
    older = shutil.copy(roots[-1] / "sre06_model_key_v9.txt", roots[-1] / "sre06_model_key_v7.txt")
    edit(older, "t70", "t80")
    assert "choose one with --model-key" in spkv.fails("import-sre06", *roots, "all")
    assert "same year?" in spkv.fails("import-sre06", "--model-key", older, *roots, "all")
    wrong = roots[-1] / "sre06_test_seg_key_v11.txt"
    assert "line 1: expected the 7 or 10" in spkv.fails(
        "import-sre06", "--model-key", wrong, *roots, "all"
    )
