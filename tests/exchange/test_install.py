"""In a new environment, away from the checkout, an installed spkv runs the demo recipe."""

import csv
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.install


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs(tmp_path, origin):
    """Both come from the last commit."""
    tools, clone, work = tmp_path / "venv/bin", tmp_path / "clone", tmp_path / "my work"
    run(sys.executable, "-m", "venv", tools.parent)
    run("git", "clone", ROOT, clone)
    package = f"git+{clone.as_uri()}"
    if origin == "wheel":
        run(tools / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
        (package,) = tmp_path.glob("spkv-*.whl")
    run(tools / "pip", "install", "--no-compile", package)
    shutil.rmtree(clone)

    environment = os.environ | {"PATH": f"{tools}{os.pathsep}{os.defpath}", "PYTHONPATH": ""}
    work.mkdir()
    options = {"cwd": work, "env": environment}
    location = run("python", "-c", "import spkv; print(spkv.__file__)", **options)
    assert location.startswith(str(tools.parent))
    run("spkv", "copy-recipes", ".", **options)
    run("recipes/demo/run.sh", "exp", **options)
    with (work / "exp/results.tsv").open() as table:
        rows = {row["system"]: row for row in csv.DictReader(table, delimiter="\t")}
    for system in ("gmm-ubm", "gft-512", "jfa", "fishervoice", "ivector-plda"):
        assert float(rows[system]["eer_percent"]) < 45
    assert (work / "exp/report.html").stat().st_size
    assert list(work.glob("exp/plots/*.pdf"))
