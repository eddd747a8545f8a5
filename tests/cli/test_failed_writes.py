"""A stage that is killed or runs out of disk leaves the old output, and no part of a new one."""

import resource
import signal
import subprocess
import time
from functools import partial

import numpy as np
import pytest

from spkv.io.archive import open_archive
from spkv.io.exchange.kaldi_objects import BINARY_MARK, encode_array
from tests.support import ENVIRONMENT, save_archive, write_list

FRAMES = np.random.default_rng(0).standard_normal((12, 20_000, 10), np.float32)
IDS = [f"r{index}" for index in range(len(FRAMES))]
ARK = b"".join(
    f"{name} ".encode() + BINARY_MARK + encode_array(frames, True)
    for name, frames in zip(IDS, FRAMES, strict=True)
)
WRITERS = {
    "archive": ["copy", "feats.h5", "disk/out.h5"],
    "ark": ["copy", "feats.h5", "ark,scp:disk/out,disk/out.scp"],
    "model": ["copy", "gmm.npz", "disk/out.h5"],
    "scores": ["score", "cosine", "models.h5", "vectors.h5", "trials", "disk/out"],
}
ROOM = 64 << 10
OLD = "m t 0.5"


def output_of(writer):
    return "out.h5" if writer in ("archive", "model") else "out"


@pytest.fixture
def inputs(tmp_path):
    ids, vectors = [f"v{index}" for index in range(100)], FRAMES[0, :100]
    save_archive(tmp_path / "feats.h5", "features", IDS, list(FRAMES))
    save_archive(tmp_path / "vectors.h5", "vectors", ids, vectors)
    save_archive(tmp_path / "models.h5", "models", ids, vectors, key="test/cosine")
    write_list(tmp_path / "trials", [(model, test) for model in ids for test in ids])
    means = FRAMES[0, :1000]
    np.savez(tmp_path / "gmm.npz", weights=np.full(1000, 1e-3), means=means, variances=1 + means**2)
    (tmp_path / "disk").mkdir()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_write(spkv, tmp_path, number):
    old = save_archive(tmp_path / "out.h5", "features", ["old"], [FRAMES[0, :5]]).read_bytes()
    command = ["spkv", "copy", "ark:-", "out.h5"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    pipes["preexec_fn"] = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # even under `&`
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, **pipes) as process:
        process.stdin.write(ARK[:-100])  # so the stage cannot finish
        process.stdin.flush()
        while not any(path.stat().st_size > 1 << 20 for path in tmp_path.glob(".*.tmp")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert (tmp_path / "out.h5").read_bytes() == old
    assert bool(list(tmp_path.glob(".*.tmp"))) == (number == signal.SIGKILL)
    spkv(*command[1:], input=ARK, text=False)
    np.testing.assert_equal(open_archive(tmp_path / "out.h5").read(), list(FRAMES))
    assert [path.name for path in tmp_path.iterdir()] == ["out.h5"]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_limit_on_file_size(spkv, tmp_path, inputs, writer):
    out = output_of(writer)
    (tmp_path / "disk" / out).write_text(OLD)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (ROOM, ROOM))
    assert f"cannot write disk/{out}" in spkv.fails(*WRITERS[writer], preexec_fn=limit)
    assert {path.name: path.read_text() for path in tmp_path.glob("disk/*")} == {out: OLD}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk(tmp_path, inputs, writer):
    """The disk is a small tmpfs, which only this test's own mount namespace sees."""
    out = output_of(writer)
    script = f"""
        mount -t tmpfs -o size={ROOM} tmpfs disk && echo mounted || exit
        echo {OLD} > disk/{out}
        spkv "$@"
        echo $? $(ls -A disk) $(cat disk/{out})
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *WRITERS[writer]]
    result = subprocess.run(
        ["env", *command], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
    )
    if not result.stdout.startswith("mounted"):
        pytest.skip(f"no tmpfs can be mounted here: {result.stderr}")
    assert result.stdout.split() == ["mounted", "1", out, *OLD.split()]
    assert result.stderr.endswith(f"error: cannot write disk/{out}: No space left on device\n")
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("umask", "mode"), [(0o002, 0o664), (0o077, 0o600)])
def test_modes_follow_the_umask(spkv, tmp_path, inputs, umask, mode):
    spkv(*WRITERS["model"], umask=umask)
    spkv(*WRITERS["scores"][:-1], "disk/scores", umask=umask)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("disk/*")} == {mode}


def test_the_longest_name_that_the_disk_allows(spkv, tmp_path, inputs):
    name = "话" * 84 + ".h5"
    spkv("copy", "vectors.h5", name)
    assert len(open_archive(tmp_path / name)) == 100


def test_an_output_that_cannot_be_made(spkv, inputs):
    assert "cannot write trials/out.h5" in spkv.fails("copy", "vectors.h5", "trials/out.h5")
