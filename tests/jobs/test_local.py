"""A small recipe on this machine: reruns, jobs, failures, signals and the lock."""

import os
import signal

import numpy as np
import pytest

from spkv.io.header import find_header
from tests.jobs.workshop import AWKWARD, RECORDINGS, STEPS, Workshop, finish, is_running, wait_until


@pytest.fixture
def workshop(tmp_path):
    return Workshop(tmp_path)


def test_rerun_does_only_what_changed(workshop):
    assert workshop.redone() == STEPS
    assert workshop.redone() == []
    workshop.set_conf("ubm", "# the same settings", "--num-iters=2", "--num-gauss=4")
    assert workshop.redone() == []
    workshop.set_conf("ubm", "--num-gauss=2", "--num-iters=2")
    assert workshop.redone() == STEPS[1:]
    (workshop.folder / "trials").write_text("r0 r1\n")
    assert workshop.redone() == ["gmm/scores"]
    (workshop.folder / "data/wav.scp").write_text("r0 audio/r0.wav\nr1 audio/r1.wav\n")
    assert workshop.redone() == STEPS
    workshop.record("r1", seed=9)
    assert workshop.redone() == STEPS


def test_rerun_mends_lost_edited_and_damaged_files(workshop):
    workshop.run()
    exp, scores = workshop.exp, workshop.scores()
    os.truncate(exp / "ubm.h5", 1000)
    (exp / "log/feats.json").write_text("{")
    (exp / "scores.txt").write_text("r0 r0 1\n")
    assert workshop.redone() == ["feats", "gmm/ubm", "gmm/scores"]
    (exp / "scores.txt.json").unlink()
    assert workshop.redone() == ["gmm/scores"]
    np.testing.assert_array_equal(workshop.scores(), scores)


def test_moved_experiment_is_up_to_date(workshop):
    workshop.run("--nj=2")
    workshop.exp.rename(workshop.folder / "moved")
    assert workshop.redone(exp="moved") == []


def test_several_jobs_give_the_scores_of_one(workshop):
    workshop.run("--nj", 3)
    workshop.run(exp="one")
    np.testing.assert_allclose(workshop.scores(), workshop.scores("one"), atol=1e-4)
    assert np.ptp(workshop.scores()) > 0.01
    # verify follows the lineage, so it must not lead to the deleted shards.
    assert find_header(workshop.exp / "scores.txt").lineage.stage == "score"
    kept = {"feats.h5.parts", "models.h5.parts"}
    assert {path.name for path in workshop.exp.iterdir() if path.is_dir()} == {"log", *kept}
    assert len(list(workshop.exp.glob("log/gmm/ubm.jobs/*.log"))) == 3
    assert not list(workshop.folder.rglob("expanded"))


def test_lost_shard_alone_is_made_again(workshop):
    workshop.run("--nj=4")
    workshop.parts()[2].unlink()
    assert workshop.redone("--nj=4") == ["feats"]
    assert [len(workshop.reads(name)) for name in RECORDINGS] == [1, 1, 2, 1]


def test_old_output_outlives_a_failed_run_and_its_parts_go_with_it(workshop, spkv):
    workshop.keep_steps(1)
    workshop.run("--nj=2")
    with (workshop.folder / "data/wav.scp").open("a") as listing:
        listing.write("r4 audio/r4.wav\n")
    (workshop.folder / "audio/r4.wav").write_text("not audio")
    workshop.run("--nj=2", status=1)
    spkv("copy", workshop.exp / "feats.h5", "ark:feats.ark")
    workshop.record("r4", seed=4)
    workshop.run()
    assert workshop.parts() == []


def test_failed_job_stops_the_others_and_shows_its_log(workshop):
    workshop.hold("r0")
    (workshop.folder / "break-r2").touch()
    with workshop.started("--nj=4", OMP_NUM_THREADS="4") as run:
        message = finish(run, 1)
    assert "feats: job 3 failed; the end of " in message
    assert "the disc is scratched" in message
    assert not any(is_running(job) for job, _ in workshop.reads("r0"))
    assert not (workshop.exp / "feats.h5").exists()


def test_jobs_together_stay_within_the_cpus(workshop):
    workshop.keep_steps(1)
    workshop.hold("r0", "r1")
    with workshop.started("--nj=4", OMP_NUM_THREADS="2") as run:
        wait_until(lambda: workshop.reads("r0") and workshop.reads("r1"))
        assert sorted(p.name for p in workshop.exp.glob("log/feats.jobs/*")) == ["1.log", "2.log"]
        workshop.release()
        finish(run, 0)
    assert {threads for name in RECORDINGS for _, threads in workshop.reads(name)} == {1}


@pytest.mark.parametrize(
    ("send", "number", "jobs"),
    [(os.killpg, signal.SIGINT, 1), (os.killpg, signal.SIGINT, 4), (os.kill, signal.SIGTERM, 4)],
)
def test_interrupt_stops_the_jobs_and_keeps_finished_shards(workshop, send, number, jobs):
    workshop.keep_steps(1)
    workshop.hold("r3")
    with workshop.started("--nj", jobs) as run:
        [(job, _)] = wait_until(lambda: workshop.reads("r3"))
        send(run.pid, number)
        assert "interrupted" in finish(run, 128 + number)
    assert not is_running(job)
    assert len(workshop.parts()) == jobs - 1
    assert not (workshop.exp / "feats.h5").exists()


def test_second_run_is_refused_until_the_first_is_killed(workshop):
    workshop.keep_steps(1)
    workshop.hold("r0")
    (workshop.folder / "link").symlink_to(AWKWARD)
    with workshop.started() as run:
        wait_until(lambda: workshop.reads("r0"))
        assert "another run is using" in workshop.run(exp="link", status=1)
        os.killpg(run.pid, signal.SIGKILL)
        finish(run, -signal.SIGKILL)
    workshop.release()
    assert workshop.redone() == ["feats"]


@pytest.mark.parametrize(("jobs", "message"), [(1, "was killed"), (2, "job 1 was killed")])
def test_step_killed_from_outside_is_reported(workshop, jobs, message):
    workshop.hold("r0")
    with workshop.started("--nj", jobs) as run:
        os.kill(wait_until(lambda: workshop.reads("r0"))[0][0], signal.SIGKILL)
        workshop.release()
        assert message in finish(run, 1)


def test_steps_follow_the_shells_directory_redirections_and_subshells(workshop):
    workshop.keep_steps(1)
    with (workshop.folder / "recipe.sh").open("a") as recipe:
        recipe.write("""
            step one info "$exp/feats.h5" >one.txt
            step bad info absent.h5 || echo "status $?" >bad.txt
            cd "$exp"
            step two info feats.h5 | cat >../two.txt
            step three info feats.h5
        """)
    with workshop.started() as run:
        third, _ = run.communicate()
    one, two, bad = ((workshop.folder / f"{n}.txt").read_text() for n in ("one", "two", "bad"))
    assert "features" in one
    assert "features" in two
    assert third == two
    assert bad == "status 1\n"
