import json

import numpy as np
import pytest
import soundfile

from tests.support import save_archive, write_list


def facts_of(spkv, path):
    return json.loads(spkv("info", "--json", path).stdout)


def test_archives_and_text_scores_tell_their_history(spkv, tmp_path):
    (tmp_path / "v.ark").write_text("a [ 1 0 ]\nb [ 3 4 ]\nc [ ]\n")
    write_list(tmp_path / "trials", [("a", "b"), ("a", "c")])
    commands = [
        "copy --skip-bad ark:v.ark v.h5",
        "enroll cosine v.h5 models.h5",
        "score cosine models.h5 v.h5 trials scores.txt",
    ]
    for command in commands:
        spkv(*command.split())
    facts = facts_of(spkv, "v.h5")
    assert (facts["kind"], facts["key"], facts["entries"]) == ("vectors", "imported-2", 2)
    assert (facts["datasets"]["data"], facts["skipped"]) == ([2, 2], {"c": "empty"})
    facts = facts_of(spkv, "scores.txt")
    assert facts["commands"] == [f"spkv {command}" for command in commands]
    assert (facts["trials"], facts["fallback_trials"]) == (2, 1)
    assert all(command in spkv("info", "scores.txt").stdout for command in commands[:1])
    (tmp_path / "scores.txt").write_text("a b 0.5\n")
    assert "edited since" in spkv("info", "scores.txt").stdout


def test_ids_cannot_drive_the_terminal(spkv, tmp_path):
    save_archive(tmp_path / "a.h5", "features", ["话\x1b[2J"], [np.ones((3, 2))])
    assert "话\\x1b[2J" in spkv("info", "a.h5").stdout


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 a b\n0 a c\n", {"kind": "trials", "targets": 1, "tests": 2}),
        ("a x\nb y z\n", {"kind": "list", "lines": 2, "fields": [2, 3]}),
        ("# sizes\n--num-gauss=4\n", {"kind": "configuration"}),
        ("a  [\n 1 2 ]\n", {"kind": "Kaldi archive"}),
    ],
)
def test_other_text(spkv, tmp_path, content, expected):
    (tmp_path / "file").write_text(content)
    assert facts_of(spkv, "file").items() >= expected.items()


def test_audio(spkv, tmp_path):
    soundfile.write(tmp_path / "a.flac", np.zeros((4000, 2)), 8000)
    facts = facts_of(spkv, "a.flac")
    assert (facts["channels"], facts["sample_rate"], facts["seconds"]) == (2, 8000, 0.5)
