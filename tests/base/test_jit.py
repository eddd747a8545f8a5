"""The cache of compiled loops, through real processes and a toy module of kernels."""

import subprocess
import sys

import pytest

from tests.support import ENVIRONMENT

INNER = """
from spkv.base.jit import inlined

@inlined
def gain():
    return {}
"""
OUTER = """
import sys
import numpy as np
from inner import gain
from spkv.base.jit import kernel

@kernel
def scaled(values):
    if not len(values):
        raise ValueError("empty")
    return values * gain()
"""
REPORT = "print(*scaled(np.arange(3)), 'numba' in sys.modules)"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "inner.py").write_text(INNER.format(2))
    (tmp_path / "outer.py").write_text(OUTER)

    def run(script=REPORT, cache=tmp_path / "cache", **settings):
        command = [sys.executable, "-B", "-c", f"from outer import *\n{script}"]
        environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(cache)} | settings
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert run() == "0 2 4 True"
    return run


def test_a_later_process_needs_no_compiler_even_to_raise(run):
    script = f"try: scaled(np.arange(0))\nexcept ValueError as error: print(error)\n{REPORT}"
    assert run(script) == "empty\n0 2 4 False"


def test_other_types_and_layouts_are_compiled_beside_cached_ones(run):
    script = (
        "first = scaled(np.arange(3))\n"
        "print(*scaled(np.arange(6)[::2]), *scaled(np.ones(1)), *first, *scaled(first))"
    )
    assert run(script) == "0 4 8 2.0 0 2 4 0 4 8"


def test_an_edit_to_a_called_function_is_noticed(run, tmp_path):
    (tmp_path / "inner.py").write_text(INNER.format(3))
    assert run() == "0 3 6 True"


def test_an_array_from_cached_code_is_freed_after_the_compiler_has_loaded(run):
    script = "first = scaled(np.arange(3))\nprint(*scaled(np.ones(1)))\ndel first"
    assert run(script, PYTHONMALLOC="debug") == "2.0"


def test_a_run_that_overlaps_an_edit_does_not_leave_the_old_code_for_later_ones(run, tmp_path):
    edit = f"import pathlib; pathlib.Path('inner.py').write_text({INNER.format(3)!r})"
    assert run(f"{edit}\n{REPORT}").startswith("0 2 4")
    assert run() == "0 3 6 True"


def test_numba_with_its_compiler_turned_off_is_refused(spkv, tmp_path):
    (tmp_path / "wav.scp").write_text("a a.wav\n")
    environment = ENVIRONMENT | {"NUMBA_DISABLE_JIT": "1"}
    assert "unset NUMBA_DISABLE_JIT" in spkv.fails("extract-feats", ".", "b.h5", env=environment)


def test_features_withheld_from_numba_are_not_used(run):
    script = "from spkv.base.jit import CPU_FEATURES; print('+avx2' in CPU_FEATURES)"
    assert run(script, NUMBA_CPU_FEATURES="-avx2") == "False"
    assert run(script, NUMBA_CPU_NAME="generic") == "False"
    assert run(script, NUMBA_ENABLE_AVX="0") == "False"


def test_a_damaged_entry_is_replaced(run, tmp_path):
    (entry,) = tmp_path.glob("cache/spkv/*/*")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert [run(), run()] == ["0 2 4 True", "0 2 4 False"]


def test_a_cache_that_cannot_be_written(run, tmp_path):
    assert run(cache=tmp_path / "outer.py") == "0 2 4 True"
