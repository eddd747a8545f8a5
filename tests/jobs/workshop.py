"""A folder with a small recipe, whose jobs a test can hold up or break."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
import soundfile

from spkv.io.scores import read_scores
from tests.jobs.corpus import copy_recipes
from tests.support import ENVIRONMENT, write_list

# Blanks, quotes, and what a shell, Slurm, Grid Engine or HDF5 would expand.
AWKWARD = "my 'exp' 100%a $(touch expanded) $TASK_ID,x:y"
RECORDINGS = [f"r{index}" for index in range(4)]
STEPS = ["feats", "gmm/ubm", "gmm/models", "gmm/scores"]

RECIPE = """
source recipes/common.sh
parse_options -- "$@"
expect_arguments EXP
start_experiment "${arguments[0]}"
step feats extract-feats --allow-commands data "$exp/feats.h5"
step gmm/ubm train-ubm --config "$(conf ubm)" "$exp/feats.h5" "$exp/ubm.h5"
step gmm/models enroll "$exp/ubm.h5" "$exp/feats.h5" "$exp/models.h5"
step gmm/scores score "$exp/ubm.h5" "$exp/models.h5" "$exp/feats.h5" trials "$exp/scores.txt"
"""

# Each recording is read through this script.
GATE = """
echo "$PPID $OMP_NUM_THREADS" >>"reads/$1"
while [ -e "hold-$1" ]; do sleep 0.05; done
if [ -e "break-$1" ]; then echo "the disc is scratched" >&2; exit 1; fi
cat "audio/$1.wav"
"""


class Workshop:
    def __init__(self, folder, launcher=(), environment=None):
        self.folder, self.exp = folder, folder / AWKWARD
        self._launcher, self._environment = launcher, ENVIRONMENT | (environment or {})
        copy_recipes(folder)
        (folder / "recipe.sh").write_text(RECIPE)
        (folder / "gate.sh").write_text(GATE)
        self.set_conf("ubm", "--num-gauss=4", "--num-iters=2")
        for name in ("audio", "reads"):
            (folder / name).mkdir()
        for seed, name in enumerate(RECORDINGS):
            self.record(name, seed)
        write_list(folder / "data/wav.scp", [(r, f"exec sh gate.sh {r} |") for r in RECORDINGS])
        write_list(folder / "trials", [(m, t) for m in RECORDINGS for t in RECORDINGS])

    def record(self, name, seed):
        noise = np.random.default_rng(seed).normal(0, 0.05, 32000)
        sound = np.convolve(noise, [1, 0.2 * seed], "same") * np.sin(np.arange(32000) / 1000)
        soundfile.write(self.folder / f"audio/{name}.wav", sound, 16000)

    def keep_steps(self, count):
        lines = RECIPE.splitlines(keepends=True)
        (self.folder / "recipe.sh").write_text("".join(lines[: len(lines) - len(STEPS) + count]))

    def set_conf(self, name, *lines):
        write_list(self.folder / f"conf/{name}.conf", [[line] for line in lines])

    @contextmanager
    def started(self, *options, script="recipe.sh", exp=AWKWARD, **environment):
        with subprocess.Popen(
            [*self._launcher, "bash", script, *map(str, options), exp],
            cwd=self.folder,
            env=self._environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)

    def run(self, *options, status=0, **settings):
        """Run to the end, and return standard error."""
        with self.started(*options, **settings) as process:
            return finish(process, status)

    def redone(self, *options, **settings):
        lines = self.run(*options, **settings).splitlines()
        return [line.partition(":")[0] for line in lines if not line.endswith(": up to date")]

    def hold(self, *recordings):
        for name in recordings:
            (self.folder / f"hold-{name}").touch()

    def release(self):
        for path in [*self.folder.glob("hold-*"), *self.folder.glob("break-*")]:
            path.unlink()

    def reads(self, recording):
        """(process, its threads) for each time that a job began to read the recording."""
        path = self.folder / "reads" / recording
        lines = path.read_text().splitlines() if path.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    def parts(self):
        return sorted(self.exp.glob("feats.h5.parts/*-of-*.h5"))

    def scores(self, exp=AWKWARD):
        return read_scores(self.folder / exp / "scores.txt").values


def finish(process, status):
    _, errors = process.communicate(timeout=600)
    assert process.returncode == status, errors
    assert "Traceback" not in errors, errors
    return errors


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
