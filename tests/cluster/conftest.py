import re
import tempfile
from pathlib import Path

import pytest

from tests.cluster.grid_engine import GridEngine
from tests.cluster.slurm import Slurm
from tests.jobs.workshop import Workshop, wait_until


@pytest.fixture(scope="session", params=[Slurm, GridEngine], ids=lambda kind: kind.name)
def daemons(request):
    # A socket's path must be short, and munge wants everyone to be able to reach it.
    with tempfile.TemporaryDirectory(prefix="spkv-") as folder:
        Path(folder).chmod(0o755)
        with request.param(Path(folder)) as host:
            host.boot()
            yield host


@pytest.fixture
def scheduler(daemons):
    yield daemons
    for task in daemons.tasks():
        daemons.kill(task)
    wait_until(lambda: not daemons.tasks())


@pytest.fixture
def workshop(tmp_path, scheduler):
    workshop = Workshop(tmp_path, scheduler.launcher, scheduler.environment)
    # Grid Engine would wait for as much free memory as the papers' sizes ask for.
    requests = tmp_path / "conf/cluster.conf"
    requests.write_text(re.sub(r"(?m) \d+ (\d+)$", r" 1 \1", requests.read_text()))
    return workshop
