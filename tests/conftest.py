import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import Runner

# A run in the background ignores these, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def spkv(tmp_path):
    """Runs stages as real processes in the test's own folder."""
    return Runner(tmp_path)


@pytest.fixture(scope="session")
def test_data():
    """The folder of real speech and NIST lists, which is not part of the project."""
    if "SPKV_TEST_DATA" not in os.environ:
        pytest.skip("SPKV_TEST_DATA is not set")
    return Path(os.environ["SPKV_TEST_DATA"])
