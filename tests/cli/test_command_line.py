import os
import pkgutil
import shlex
import subprocess
import sys

import click
import numpy as np
import pytest

import spkv.cli.stages
from spkv.base.parallel import granted_cpus
from spkv.cli.catalog import STAGES
from spkv.cli.main import load_stage
from spkv.io.header import read_header
from tests.support import ENVIRONMENT, save_archive

NAMES = [name for group in STAGES.values() for name in group]
PATHS = spkv.cli.stages.__path__


def test_the_catalog_lists_every_stage_once():
    modules = [module.name.replace("_", "-") for module in pkgutil.iter_modules(PATHS)]
    assert sorted(modules) == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_help_ends_in_an_example_that_parses(name, capsys):
    stage = load_stage(name)
    assert stage.execute(["--help"]) == 0
    example = capsys.readouterr().out.partition("\nExample:\n")[2].replace("\\\n", " ")
    commands = [shlex.split(line, comments=True) for line in example.splitlines()]
    own = [words[2:] for words in commands if words[:2] == ["spkv", name]]
    assert own
    for words in own:
        context = click.Context(stage, **stage.context_settings)
        values, left_over, _ = stage.make_parser(context).parse_args(words)
        assert not left_over
        for parameter in stage.params:
            value = values.get(parameter.name)
            given = isinstance(value, str) or (isinstance(value, tuple | list) and len(value) > 0)
            assert given or not parameter.required, parameter.name
            if given and not isinstance(parameter.type, click.Path):
                parameter.type_cast_value(context, value)
    assert all(option.help for option in stage.params if isinstance(option, click.Option))


def test_the_overview_loads_no_library(spkv):
    result = spkv("--help", env=ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert [line.split()[0] for line in result.stdout.splitlines() if line[:2] == "  "] == NAMES
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "spkv.cli.catalog" in imported
    assert not imported & {"numpy", "h5py", "click"}


def test_mistyped_words_get_a_suggestion(spkv, tmp_path):
    assert "did you mean train-ubm?" in spkv.fails("trian-ubm")
    assert "--num-gauss" in spkv.fails("train-ubm", "--num-guass=4", "a", "b")
    (tmp_path / "ubm.conf").write_text("# sizes\n--num_guass=4\n")
    message = spkv.fails("train-ubm", "--config", "ubm.conf", "a", "b")
    assert "ubm.conf, line 2: unknown option --num-guass; did you mean --num-gauss?" in message


def test_the_command_line_wins_over_later_and_earlier_files(spkv, tmp_path):
    (tmp_path / "v.ark").write_text("a [ 1 2 ]\nb [ ]\n")
    (tmp_path / "1.conf").write_text("--name=first\n--skip-bad=true\n")
    (tmp_path / "2.conf").write_text("--name=second\n")
    arguments = ["--config=1.conf", "--config=2.conf", "ark:v.ark", "out.h5"]
    for options, key in ([], "second-2"), (["--name=typed"], "typed-2"):
        spkv("copy", *options, *arguments)
        assert read_header(tmp_path / "out.h5").key == key
    assert "--skip-bad" in spkv.fails("copy", "--skip-bad=false", *arguments)


def test_a_model_too_large_for_memory(spkv, tmp_path):
    save_archive(tmp_path / "feats.h5", "features", ["a"], [np.ones((2, 2_000_000))])
    message = spkv.fails("train-ubm", "--num-gauss=65536", "feats.h5", "ubm.h5")
    assert "GB of memory" in message


# Runs a stage as `spkv` does, and prints its workers and the threads of every BLAS at its end.
PROBE = """
import os, threadpoolctl
from spkv.base.parallel import thread_count
from spkv.cli.main import main
def report(status):
    pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    print(status, thread_count(), *pools, flush=True)
os._exit = report
main()
"""


@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        ([], granted_cpus()),
        (["make", "-s"], granted_cpus()),
        (["make", "-s", "-j32"], 1),
        (["env", "SLURM_CPUS_PER_TASK=1"], 1),
        (["env", "OMP_NUM_THREADS=3"], 3),
    ],
)
def test_threads_stay_within_what_is_granted(tmp_path, launcher, expected):
    save_archive(tmp_path / "in.h5", "vectors", ["a"], [[1.0]])
    (tmp_path / "probe.py").write_text(PROBE)
    command = [sys.executable, "probe.py", "enroll", "cosine", "in.h5", "out.h5"]
    (tmp_path / "Makefile").write_text(f"all:\n\t{shlex.join(command)}\n")
    environment = {k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "MAKEFLAGS")}
    command = launcher if "make" in launcher else [*launcher, *command]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output.split() == ["0", str(expected), "1"]
