"""Running stages, and writing small inputs for them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from spkv.gmm.model import Gmm
from spkv.io.archive_writer import write_archive
from spkv.io.lineage import Lineage

ROOT = Path(__file__).resolve().parent.parent
LINEAGE = Lineage("test")
# The tests already run on every core.
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OMP_NUM_THREADS": "1",
}


class Runner:
    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments, **options):
        options = {"cwd": self.folder, "env": ENVIRONMENT, "text": True} | options
        return subprocess.run(["spkv", *map(str, arguments)], capture_output=True, **options)

    def __call__(self, *arguments, **options):
        """Run a stage that must succeed."""
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result

    def fails(self, *arguments, **options):
        """Run a stage that must refuse cleanly, and return its message."""
        result = self.run(*arguments, **options)
        assert result.returncode == 1, result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        _, marker, message = result.stderr.partition(": error: ")
        assert marker, result.stderr
        assert len(message.splitlines()) <= 2, message
        return message


def save_archive(path, kind, ids, batch, key="test", skipped=()):
    with write_archive(path, kind, key, LINEAGE) as writer:
        writer.add(list(ids), batch)
        writer.skipped.update(dict.fromkeys(skipped, "no speech"))
    return path


def write_list(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def random_gmm(rng, components, dimension, spread=2.0):
    return Gmm(
        rng.dirichlet(np.full(components, 10.0)),
        rng.normal(1.0, spread, (components, dimension)),
        rng.uniform(0.5, 2.0, (components, dimension)),
    )


def sample_frames(rng, gmm, count):
    chosen = rng.choice(gmm.num_components, count, p=gmm.weights)
    return rng.normal(gmm.means[chosen], np.sqrt(gmm.variances[chosen])).astype(np.float32)
