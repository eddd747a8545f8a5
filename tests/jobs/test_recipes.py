"""recipes/custom/run.sh, and the examples in the manual."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from spkv.gmm.defaults import EXACT_BEAM
from spkv.io.header import find_header
from spkv.io.scores import read_scores
from tests.jobs.corpus import copy_recipes, make_corpus
from tests.support import ENVIRONMENT, ROOT, Runner

CUSTOM = (ROOT / "recipes/custom/run.sh").read_text()
SECOND_SYSTEM = """
step b score --top-c 1 "$dir/ubm.h5" "$dir/models.h5" "$dir/test.h5" "$lists/trials" "$dir/b.h5"
publish b "$dir/b.h5"
fuse both mine b
"""


def example(page, language):
    return re.search(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())[1]


def custom(folder, *arguments, recipes=ROOT / "recipes"):
    command = [recipes / "custom/run.sh", *arguments]
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    make_corpus(Runner(folder))
    copy_recipes(folder / "my copy")
    (folder / "my copy/recipes/chains/mine.sh").write_text(example("recipes.md", "sh"))
    return folder


def test_manuals_chain_runs_from_a_copy_and_the_report_follows_the_labels(folder):
    shutil.copytree(folder / "data", folder / "my data")
    options = ("--systems=mine", "--conf", "tiny conf", "--", "my data", "-my exp")
    first = custom(folder, *options, recipes=folder / "my copy/recipes")
    assert first.returncode == 0, first.stderr
    assert "mine" in first.stdout
    assert all(re.fullmatch(r"\S+: done in \S+ s", line) for line in first.stderr.splitlines())
    assert "tiny conf/ubm-gft.conf" in (folder / "-my exp/log/mine/ubm.log").read_text()

    (folder / "my data/notice").write_text("A new notice.\n")
    second = custom(folder, *options, recipes=folder / "my copy/recipes")
    assert re.findall(r"(\S+): done", second.stderr) == ["report"]
    assert "A new notice." in second.stdout


def test_precise_overrides_the_shortcuts_of_each_step(folder):
    options = ("--precise", "--systems=mine", "--conf=tiny conf", "data", "precise")
    result = custom(folder, *options, recipes=folder / "my copy/recipes")
    assert result.returncode == 0, result.stderr
    headers = filter(None, map(find_header, (folder / "precise/mine").rglob("*.h5")))
    used = {header.lineage.stage: header.lineage.options for header in headers}
    assert [used[stage]["beam"] for stage in ("train-ubm", "enroll", "score")] == [EXACT_BEAM] * 3
    assert used["score"]["top_c"] == 20


def test_fusion_is_equal_until_there_is_a_dev_set(folder, spkv, tmp_path):
    copy_recipes(tmp_path)
    (tmp_path / "recipes/custom/run.sh").write_text(CUSTOM.partition("# The report")[0])
    (tmp_path / "recipes/chains/mine.sh").write_text(example("recipes.md", "sh") + SECOND_SYSTEM)
    make_corpus(spkv)
    options = ("--systems=mine", "--conf=tiny conf", "data", "exp")

    def scores():
        result = custom(tmp_path, *options, recipes=tmp_path / "recipes")
        assert result.returncode == 0, result.stderr
        return (read_scores(tmp_path / f"exp/scores/{n}.txt").values for n in ("mine", "b", "both"))

    first, second, both = scores()
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-6)
    shutil.copytree(folder / "data", tmp_path / "data/dev")
    again, _, fused = scores()
    np.testing.assert_allclose(again, first, atol=1e-5)
    assert not np.allclose(fused, both, atol=1e-2)
    assert "exp/dev-scores/b.txt" in (tmp_path / "exp/log/fusion/both.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data", "expected DATA EXP, found 1"),
        ("absent new", "absent is not a folder"),
        ("data/train new", "has no train/wav.scp"),
        ("--systems gft,fisher data new", "no chain is named 'fisher'"),
        ("--systems , data new", "--systems is empty"),
        ("--system gft data new", "unknown option --system"),
        ("--nj 0 data new", "--nj: expected a whole number"),
        ("--nj --cmd local data new", "--nj needs a value"),
        ("data new --cmd=pbs", "expected local, slurm or sge"),
        ("--conf absent data new", "absent is not a folder"),
        ("--conf typo data new", "typo/ubm_gft.conf"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(folder, arguments, message):
    (folder / "typo").mkdir(exist_ok=True)
    (folder / "typo/ubm_gft.conf").touch()
    result = custom(folder, *arguments.split())
    assert result.returncode == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (folder / "new").exists()


def test_help_names_the_chains(folder):
    result = custom(folder, "--help")
    assert result.returncode == 0
    assert all(path.stem in result.stdout for path in ROOT.glob("recipes/chains/*.sh"))


def test_manuals_makefile_works_in_parallel(folder, tmp_path):
    (tmp_path / "Makefile").write_text(example("cluster.md", "make"))
    (tmp_path / "data").symlink_to(folder / "data")
    (tmp_path / "conf").symlink_to(ROOT / "conf")
    environment = {k: v for k, v in ENVIRONMENT.items() if not k.startswith(("OMP_", "MAKE"))}
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    result = subprocess.run(["make", "-j8"], **options)
    assert result.returncode == 0, result.stderr
    assert "EER" in (tmp_path / "exp/eer.txt").read_text()
    trials = (folder / "data/trials").read_text().splitlines()
    assert len(read_scores(tmp_path / "exp/scores.txt").values) == len(trials)
    assert subprocess.run(["make", "--question"], **options).returncode == 0
