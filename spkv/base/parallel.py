"""Threads. BLAS runs on one thread and work is split here, into pieces that do not depend on the
number of threads, so results do not depend on it either."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads = 1
_shared = threading.local()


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


@contextmanager
def shared_threads() -> Iterator[None]:
    """Within this, the maps that this thread starts queue for the same workers. So one can be run
    on each result of another, and whichever worker is free takes it on."""
    with ThreadPoolExecutor(_threads) as _shared.pool:
        try:
            yield
        finally:
            del _shared.pool


@contextmanager
def _queue() -> Iterator[tuple[ThreadPoolExecutor, deque[Future[Any]]]]:
    """Workers, and a list for their tasks. What has not begun by the end is dropped."""
    pending: deque[Future[Any]] = deque()
    shared = getattr(_shared, "pool", None)
    with nullcontext(shared) if shared else ThreadPoolExecutor(_threads) as pool:
        try:
            yield pool, pending
        finally:
            for future in pending:
                future.cancel()


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], spare: int = 2
) -> Generator[Result, None, None]:
    """`map` on threads, in order. Memory stays flat: only one item for each thread, and `spare`
    more, are in hand at once."""
    if _threads == 1:
        yield from map(work, items)
        return
    with _queue() as (pool, pending):
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == _threads + spare:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def parallel_for(work: Callable[[Item], object], items: Iterable[Item]) -> None:
    """For work that fills an array. The caller waits for the last item first, to wake seldom."""
    if _threads == 1:
        deque(map(work, items), maxlen=0)
        return
    with _queue() as (pool, pending):
        pending.extend(pool.submit(work, item) for item in items)
        for future in reversed(pending):
            future.result()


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
