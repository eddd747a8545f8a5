"""Run as `python -IS stopwatch.py CORES RESULT COMMAND...`, on Linux.

It is a process of its own because a child's peak memory starts from its parent's.
"""

import contextlib
import ctypes
import json
import os
import resource
import sys
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36

if __name__ == "__main__":
    cores, result, *command = sys.argv[1:]
    # Otherwise the programs of a pipeline would overlap on further cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    # Adopt the processes that a recipe does not wait for, so that their time counts too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - started
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak_mb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    Path(result).write_text(json.dumps({"wall": wall, "cpu": cpu, "peak_mb": peak_mb}))
    sys.exit(status != 0)
