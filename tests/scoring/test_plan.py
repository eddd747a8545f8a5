import pytest

from spkv.io.lists import read_groups, read_ids
from tests.support import write_list


def write_task(folder):
    write_list(folder / "enroll/wav.scp", [(name, f"{name}.wav") for name in ("e1", "e2", "e3")])
    write_list(folder / "enroll/utt2spk", [("e1", "she"), ("e2", "she"), ("e3", "he")])
    write_list(folder / "enroll/spk2gender", [("she", "F"), ("he", "male")])
    write_list(folder / "test/wav.scp", [(name, f"{name}.wav") for name in ("t1", "t2", "unused")])
    write_list(folder / "test/utt2spk", [("t1", "she"), ("t2", "he"), ("unused", "he")])
    trials = [("she", "t1", "target"), ("e1", "t2", "nontarget"), ("he", "t2", "target")]
    write_list(folder / "trials", trials)


@pytest.fixture
def data(tmp_path):
    folder, speakers = tmp_path / "data", [f"{g}{n}" for g in "fm" for n in range(8)]
    rows = [(f"{speaker}-{n}", speaker) for speaker in speakers for n in range(3)]
    write_list(folder / "train/wav.scp", [(name, f"{name}.wav") for name, _ in rows])
    write_list(folder / "train/utt2spk", rows)
    write_list(folder / "train/spk2gender", [(speaker, speaker[0]) for speaker in speakers])
    write_task(folder)
    return folder


def test_groups_have_their_own_lists_and_no_labels(spkv, data, tmp_path):
    write_task(data / "dev")
    write_list(data / "lists/ubm", [["f0-0"], ["m0-0"]])
    spkv("plan-data", "--by-gender", "data", "plan")
    plan = tmp_path / "plan"
    assert read_ids(plan / "groups") == ["f", "m"]
    assert read_ids(plan / "f/ubm") == ["f0-0"]
    assert read_groups(plan / "m/models") == {"he": ["e3"], "dev/he": ["dev/e3"]}
    assert (plan / "f/trials").read_text() == "she t1\ne1 t2\ndev/she dev/t1\ndev/e1 dev/t2\n"
    assert (plan / "dev-trials").read_text().startswith("dev/she dev/t1 target\n")
    assert read_ids(plan / "test/wav.scp") == ["t1", "t2", "dev/t1", "dev/t2"]
    assert [path.name for path in (plan / "test").iterdir()] == ["wav.scp"]
    z, t = ({name[:2] for name in read_ids(plan / f"f/{c}-cohort")} for c in "zt")
    assert not z & t
    assert z | t == {f"f{n}" for n in range(8)}


def test_without_genders_there_is_one_group(spkv, data, tmp_path):
    (data / "enroll/spk2gender").unlink()
    spkv("plan-data", "--by-gender", "data", "plan")
    assert read_ids(tmp_path / "plan/groups") == ["all"]
    assert len(read_ids(tmp_path / "plan/all/train")) == 48


def test_too_few_speakers_of_a_gender_are_pooled(spkv, data, tmp_path):
    spkv("plan-data", "--by-gender", "--min-speakers=9", "data", "plan")
    assert read_ids(tmp_path / "plan/groups") == ["all"]


def test_a_trial_of_an_unknown_test_is_refused_before_any_work(spkv, data, tmp_path):
    write_list(data / "trials", [("she", "t9")])
    assert "'t9'" in spkv.fails("plan-data", "data", "plan")
    assert not (tmp_path / "plan").exists()


def test_an_experiments_data_is_not_replaced_by_a_plan(spkv, data):
    write_task(data / "dev")
    assert "is no plan" in spkv.fails("plan-data", "data", "data/dev")
    assert (data / "dev/enroll/utt2spk").exists()
