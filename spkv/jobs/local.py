"""Jobs as processes on this machine."""

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Generator, Mapping
from pathlib import Path

from spkv.base.parallel import thread_count
from spkv.jobs.logs import failure
from spkv.jobs.step import Arguments

# -P: a folder named spkv in the working directory must not stand in for the package.
SPKV = (sys.executable, "-P", "-m", "spkv")
POLL_SECONDS = 0.02


def run_locally(jobs: Mapping[Path, Arguments]) -> Generator[float, None, None]:
    """A `Backend`. The jobs share this process's threads among them; the rest wait their turn."""
    at_once = min(len(jobs), thread_count())
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_count() // at_once)}
    waiting = deque(jobs.items())
    running: dict[Path, subprocess.Popen[bytes]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                log, arguments = waiting.popleft()
                with log.open("ab") as stream:
                    running[log] = subprocess.Popen(
                        [*SPKV, *arguments], stdout=stream, stderr=stream, env=environment
                    )
            time.sleep(POLL_SECONDS)
            for log in [log for log, process in running.items() if process.poll() is not None]:
                if status := running.pop(log).returncode:
                    ending = "failed" if status > 0 else f"was killed by signal {-status}"
                    raise failure(f"job {log.stem} {ending}", log)
                yield 0.0
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.wait()
