"""Timing whole processes, and the bare matrix products to hold them against."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tests.support import ENVIRONMENT

CORES = len(os.sched_getaffinity(0))
STOPWATCH = [sys.executable, "-IS", Path(__file__).with_name("stopwatch.py")]


class CommandFailed(Exception):
    pass


def run(command, folder, threads=CORES, blas_threads=1):
    """Run a list of words, or a line of bash, in `folder`; return its wall, cpu and peak_mb."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(command, str):
        command = ["bash", "-e", "-o", "pipefail", "-c", command]
    words = [str(word) for word in command]
    limits = {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(blas_threads)}
    log, result = folder / "last.log", folder / "last.json"
    with log.open("w") as output:
        status = subprocess.call(
            [*STOPWATCH, str(threads), result, *words],
            cwd=folder,
            env=ENVIRONMENT | limits,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    if status:
        ending = " ".join(log.read_text(errors="replace").splitlines()[-2:])
        raise CommandFailed(f"{' '.join(words[:2])} failed: {ending[-300:]} (see {log})")
    return json.loads(result.read_text())


def product_seconds(rows, inner, columns):
    """One core's time for a float32 product of this shape, at the best rate that a block gives."""
    block = min(rows, 256), min(inner, 2048), min(columns, 2048)
    left, right = np.ones(block[:2], np.float32), np.ones(block[1:], np.float32)
    out, times = left @ right, []
    with threadpool_limits(1):
        for _ in range(10):
            started = time.thread_time()
            np.matmul(left, right, out=out)
            times.append(time.thread_time() - started)
    return min(times) * rows * inner * columns / np.prod(block, dtype=float)


def load_into_cache(path):
    """Read a file or a folder, so that the first program to be timed does not pay for the disk."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb", buffering=0) as stream:
            while stream.read(1 << 20):
                pass
