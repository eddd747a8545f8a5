"""The kernels at the vector width that this CPU would not choose."""

import subprocess
import sys

import pytest

from spkv.base.simd import LANES
from tests.support import ENVIRONMENT, ROOT

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
KERNEL_TESTS = [
    "gmm/test_kernel",
    "gmm/test_fixed_point",
    "subspace/test_em",
    "subspace/test_products",
]


@pytest.mark.skipif(LANES == 8, reason="the other tests run at this width")
def test_the_kernels_pass_their_tests_on_vectors_of_eight():
    script = "import sys, pytest, spkv.base.simd as s; assert s.LANES == 8; sys.exit(pytest.main())"
    command = [sys.executable, "-c", script, *(f"tests/{name}.py" for name in KERNEL_TESTS)]
    result = subprocess.run(
        command, cwd=ROOT, env=ENVIRONMENT | AVX2, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout
