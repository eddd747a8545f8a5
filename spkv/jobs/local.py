"""Jobs as processes on this machine."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from multiprocessing import connection, get_context
from multiprocessing.process import BaseProcess
from pathlib import Path

from spkv.base.parallel import thread_count
from spkv.jobs.logs import failure
from spkv.jobs.step import Arguments


@dataclass(frozen=True)
class LocalJobs:
    """Jobs are forked, so they start with all that this process has loaded."""

    execute: Callable[[Arguments], int]

    def run(self, jobs: Mapping[Path, Arguments]) -> Generator[float, None, None]:
        """A `Backend`. The jobs divide this process's threads; the rest wait their turn."""
        at_once = min(len(jobs), thread_count())
        threads = thread_count() // at_once
        waiting = deque(jobs)
        running: dict[Path, BaseProcess] = {}
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    log = waiting.popleft()
                    task = (jobs[log], log, threads)
                    running[log] = get_context("fork").Process(target=self._work, args=task)
                    running[log].start()
                ended = connection.wait([process.sentinel for process in running.values()])
                for log in [log for log, process in running.items() if process.sentinel in ended]:
                    running[log].join()
                    if status := running.pop(log).exitcode:
                        ending = "failed" if status > 0 else f"was killed by signal {-status}"
                        raise failure(f"job {log.stem} {ending}", log)
                    yield 0.0
        finally:
            alive = [process for process in running.values() if process.is_alive()]
            for process in alive:
                process.terminate()
            for process in alive:
                process.join()

    def _work(self, arguments: Arguments, log: Path, threads: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(threads)
        sys.stdout = sys.stderr = log.open("a", buffering=1, errors="backslashreplace")
        for descriptor in (1, 2):
            os.dup2(sys.stderr.fileno(), descriptor)
        sys.exit(self.execute(arguments))
