"""Threads. BLAS runs on one thread and work is split here, into pieces that do not depend on the
number of threads, so results do not depend on it either."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads = 1


def set_threads(count: int) -> None:
    global _threads
    _threads = count


def thread_count() -> int:
    return _threads


def granted_cpus() -> int:
    """The CPUs that affinity, a container's quota and the scheduler leave to this process."""
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for name in ("SLURM_CPUS_PER_TASK", "NSLOTS"):
        if os.environ.get(name, "").isdigit():
            limits.append(int(os.environ[name]))
    quota_file = Path("/sys/fs/cgroup/cpu.max")
    if quota_file.exists():
        quota, period = quota_file.read_text().split()
        if quota != "max":
            limits.append(int(quota) // int(period))
    return max(1, min(limits))


def default_threads() -> int:
    """OMP_NUM_THREADS, else one under a parallel make, else the CPUs granted."""
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    if requested.isdigit() and int(requested) > 0:
        return int(requested)
    make_flags = os.environ.get("MAKEFLAGS", "").split(" -- ")[0].split()
    if any(flag.startswith(("-j", "--jobserver")) and flag != "-j1" for flag in make_flags):
        return 1
    return granted_cpus()


def runs(total: int, longest: int) -> list[slice]:
    """Cut range(total) into the fewest runs of at most `longest`, of nearly equal length."""
    return equal_runs(total, -(-total // longest))


def equal_runs(total: int, count: int) -> list[slice]:
    return [slice(i * total // count, (i + 1) * total // count) for i in range(count)]


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads, in order. It reads only a little ahead, so memory stays flat."""
    if _threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(_threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map_of_brief(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """As `parallel_map`, for items of a few milliseconds. The caller is one of the workers, since
    one more thread, woken for each result, would keep taking a core and Python's lock."""
    if _threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(_threads - 1)
    pending: deque[tuple[Future[Result], Item]] = deque()

    def oldest() -> Result:
        for index in range(len(pending)):
            future, item = pending[index]
            if pending[0][0].done():
                break
            if future.cancel():  # no other thread has begun it
                pending[index] = (future := Future()), item
                try:
                    future.set_result(work(item))
                except Exception as error:  # raised in its turn
                    future.set_exception(error)
        return pending.popleft()[0].result()

    try:
        for item in items:
            pending.append((pool.submit(work, item), item))
            if len(pending) > 3 * _threads:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)
