"""Threads as the stages have them, without changing the caller's BLAS for good."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from spkv.base.errors import UserError
from spkv.base.parallel import default_threads, set_threads, thread_count

_chosen: int | None = None


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Within the block, use `count` threads in place of the stages' default."""
    global _chosen
    if count < 1:
        raise UserError(f"threads: expected 1 or more, found {count}")
    before, _chosen = _chosen, count
    try:
        yield
    finally:
        _chosen = before


@contextmanager
def working() -> Iterator[None]:
    before = thread_count()
    set_threads(_chosen or default_threads())
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        set_threads(before)


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds, as long as a whole call may."""
    return ThreadpoolController()
