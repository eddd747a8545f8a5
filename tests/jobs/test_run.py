"""`spkv run` on single steps."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest

from spkv.io.archive import ModelArchive
from tests.support import ENVIRONMENT, save_archive, write_list

ENROLL = ("run", "log/a/b", "enroll", "cosine", "vectors.h5", "models.h5")


@pytest.fixture(autouse=True)
def vectors(tmp_path):
    save_archive(tmp_path / "vectors.h5", "vectors", "abc", np.eye(3))


def test_step_leaves_a_log_and_a_record_and_is_then_skipped(spkv, tmp_path):
    assert spkv(*ENROLL).stderr.startswith("log/a/b: done in ")
    command = "spkv enroll cosine vectors.h5 models.h5"
    assert (tmp_path / "log/a/b.log").read_text().splitlines()[0] == command
    record = json.loads((tmp_path / "log/a/b.json").read_text())
    assert (record["name"], record["command"]) == ("log/a/b", command)
    assert list(record["outputs"]) == ["../../models.h5"]
    assert spkv(*ENROLL).stderr == "log/a/b: up to date\n"
    assert json.loads((tmp_path / "log/a/b.json").read_text()) == record
    assert "done" in spkv("run", "--always", *ENROLL[1:]).stderr


def test_same_step_with_another_output_or_shard_is_run(spkv, tmp_path):
    spkv(*ENROLL)
    spkv(*ENROLL[:-1], "other.h5")
    assert (tmp_path / "other.h5").exists()
    assert "done" in spkv(*ENROLL[:-1], "--shard=1/3", "other.h5").stderr


def test_stage_that_only_prints_always_runs(spkv):
    first, second = (spkv("run", "log/info", "info", "vectors.h5").stdout for _ in range(2))
    assert "vectors" in first
    assert second == first


def test_failure_shows_the_end_of_the_log_and_leaves_no_record(spkv, tmp_path):
    result = spkv.run("run", "log/m", "merge", "vectors.h5", "vectors.h5", "both.h5")
    assert result.returncode == 1
    assert "merge failed; the end of log/m.log:" in result.stderr
    assert "3 ids occur more than once" in result.stderr
    assert not (tmp_path / "log/m.json").exists()


def test_more_jobs_than_recordings_and_an_option_after_the_output(spkv, tmp_path):
    write_list(tmp_path / "spk2utt", [("x", "a", "b"), ("y", "c")])
    spkv("run", "--nj=5", *ENROLL[1:], "--spk2utt", "spk2utt")
    spkv("enroll", "--spk2utt", "spk2utt", "cosine", "vectors.h5", "whole.h5")
    merged, whole = (ModelArchive(tmp_path / name) for name in ("models.h5", "whole.h5"))
    assert merged.ids == whole.ids
    np.testing.assert_array_equal(merged.read(), whole.read())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["log/x"], "expected LOG_PREFIX STAGE ARGS"),
        (["log/x", "enrol"], "did you mean enroll?"),
        (["log/x", "info", "absent.h5"], "'absent.h5' does not exist"),
        (["--nj=0", *ENROLL[1:]], "--nj"),
        (["--resources", "scor", 1, 1, 1, *ENROLL[1:]], "did you mean score?"),
        (["--cmd=sge", "--submit-options=-l h={hours}", *ENROLL[1:]], "{cpus}, {gb} and {time}"),
    ],
)
def test_bad_arguments_are_refused(spkv, arguments, message):
    assert message in spkv.fails("run", *arguments)


def test_missing_scheduler_is_named(spkv):
    only_spkv = ENVIRONMENT | {"PATH": ENVIRONMENT["PATH"].partition(os.pathsep)[0]}
    assert "needs sbatch" in spkv.fails("run", "--cmd=slurm", *ENROLL[1:], env=only_spkv)


def test_terminal_gets_a_bar_and_the_logs_do_not(tmp_path):
    reader, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "80", "rows", "24"], stdin=terminal, check=True)
    command = ["spkv", "run", "--nj=2", *ENROLL[1:]]
    subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, stderr=terminal, check=True)
    assert b"0/2" in os.read(reader, 1 << 16)
    assert not any(b"\r" in log.read_bytes() for log in tmp_path.rglob("*.log"))
    os.close(reader)
    os.close(terminal)
