"""Recipes through real schedulers. With four jobs, job I reads recording r(I-1)."""

import json
import os
import signal

import numpy as np
import pytest

from spkv.io.scores import read_scores
from tests.jobs.corpus import make_corpus
from tests.jobs.workshop import STEPS, finish, is_running, wait_until

pytestmark = pytest.mark.cluster


def wait_for_held_job(workshop, scheduler):
    """Wait until only the job that reads r3 is left, and return its id."""
    wait_until(lambda: workshop.reads("r3") and len(workshop.parts()) == 3)
    wait_until(lambda: len(scheduler.tasks()) == 1)
    return scheduler.tasks()[0]


def test_nothing_but_the_loopback_reaches_the_daemons(scheduler):
    addresses = scheduler.ask("ip", "-oneline", "address").splitlines()
    assert {line.split()[1] for line in addresses} == {"lo"}


def test_custom_recipe_gives_the_local_runs_scores(workshop, scheduler, spkv):
    make_corpus(spkv, "corpus")
    options, script = ("--systems=ivector", "--conf=tiny conf", "corpus"), "recipes/custom/run.sh"
    workshop.run("--cmd", scheduler.name, "--nj=2", *options, script=script)
    workshop.run(*options, script=script, exp="local")
    remote, local = (
        read_scores(exp / "scores/ivector-plda.txt").values
        for exp in (workshop.exp, workshop.folder / "local")
    )
    np.testing.assert_allclose(remote, local, atol=1e-3 * local.std())
    submitted = {path.parent.stem for path in workshop.exp.glob("log/**/array.sh")}
    assert submitted >= {"feats-train", "ubm", "extractor", "plda", "score"}
    assert not submitted & {"pooled", "report", "ivector-plda"}


def test_killed_job_is_reported_and_then_resumed(workshop, scheduler):
    options = ("--cmd", scheduler.name, "--nj", 4)
    workshop.hold("r3")
    with workshop.started(*options) as run:
        scheduler.kill(wait_for_held_job(workshop, scheduler))
        message = finish(run, 1)
    assert "feats: job 4 was stopped" in message
    assert "extract-feats --shard=4/4" in message
    workshop.release()
    assert workshop.redone(*options) == STEPS
    assert [len(workshop.reads(name)) for name in ("r0", "r1", "r2", "r3")] == [1, 1, 1, 2]
    assert workshop.redone(*options) == []
    workshop.run(exp="local")
    np.testing.assert_allclose(workshop.scores(), workshop.scores("local"), atol=1e-4)
    assert not list(workshop.folder.rglob("expanded"))
    assert not list(workshop.exp.glob("*.work"))
    # Its eleven jobs each start Python; the submitting host only waits.
    assert json.loads((workshop.exp / "log/gmm/ubm.json").read_text())["cpu_seconds"] > 2


def test_failed_job_ends_the_recipe_while_others_still_run(workshop, scheduler):
    workshop.hold("r0")
    (workshop.folder / "break-r2").touch()
    message = workshop.run("--cmd", scheduler.name, "--nj", 4, status=1)
    assert "feats: job 3 failed" in message
    assert "the disc is scratched" in message
    wait_until(lambda: not scheduler.tasks())


def test_job_that_dies_without_a_word_is_noticed_while_others_still_run(workshop, scheduler):
    workshop.hold("r0", "r1")
    with workshop.started("--cmd", scheduler.name, "--nj", 4) as run:
        os.kill(wait_until(lambda: workshop.reads("r1"))[0][0], signal.SIGKILL)
        assert "feats: job 2 was stopped" in finish(run, 1)


@pytest.mark.parametrize("event", ["preempt", "requeue"])
def test_preempted_job_is_run_again(workshop, scheduler, event):
    workshop.keep_steps(1)
    workshop.hold("r3")
    with workshop.started("--cmd", scheduler.name, "--nj", 4) as run:
        getattr(scheduler, event)(wait_for_held_job(workshop, scheduler))
        wait_until(lambda: len(workshop.reads("r3")) == 2)
        workshop.release()
        finish(run, 0)
    assert len(workshop.reads("r0")) == 1
    assert len(workshop.parts()) == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "hang-up"])
def test_interrupt_cancels_this_runs_jobs_and_no_others(workshop, scheduler, number):
    bystander = scheduler.submit_bystander()
    workshop.hold("r0", "r1", "r2", "r3")
    with workshop.started("--cmd", scheduler.name, "--nj", 4) as run:
        [(job, _)] = wait_until(lambda: workshop.reads("r0"))
        os.killpg(run.pid, number)
        finish(run, 128 + number)
    wait_until(lambda: scheduler.tasks() == [bystander] and not is_running(job))


def test_rerun_cancels_what_a_killed_run_left(workshop, scheduler):
    options = ("--cmd", scheduler.name, "--nj", 4)
    workshop.keep_steps(1)
    workshop.hold("r3")
    with workshop.started(*options) as run:
        orphan = wait_for_held_job(workshop, scheduler)
        os.killpg(run.pid, signal.SIGKILL)
        finish(run, -signal.SIGKILL)
    with workshop.started(*options) as run:
        wait_until(lambda: len(workshop.reads("r3")) == 2 and orphan not in scheduler.tasks())
        workshop.release()
        finish(run, 0)


def test_backslash_in_the_experiments_name(workshop, scheduler):
    workshop.keep_steps(1)
    workshop.run("--cmd", scheduler.name, exp=r"a\b%a")
    assert (workshop.folder / r"a\b%a/feats.h5").exists()


def test_refused_submission_shows_the_schedulers_words(workshop, scheduler):
    workshop.set_conf(scheduler.name, f'--submit-options="{scheduler.unknown_queue}"')
    message = workshop.run("--cmd", scheduler.name, "--nj", 2, status=1)
    assert "nowhere" in message


def test_each_stage_asks_for_its_own_resources(workshop, scheduler):
    workshop.keep_steps(1)
    workshop.set_conf("cluster", "--resources=extract-feats 2 3 1.5", "--resources=score 1 9 9")
    workshop.hold("r0")
    with workshop.started("--cmd", scheduler.name) as run:
        [(_, threads)] = wait_until(lambda: workshop.reads("r0"))
        assert scheduler.request(scheduler.tasks()[0]) == (2, "3G", 5400)
        workshop.release()
        finish(run, 0)
    assert threads == 2
