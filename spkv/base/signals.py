"""The signals that stop a stage, by raising an exception in its main thread."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def replace_handlers(handler: Callable[[int, Any], None]) -> dict[int, Any]:
    """Of the signals that Python handles. Returns the earlier handlers."""
    return {n: signal.signal(n, handler) for n in STOPPING if callable(signal.getsignal(n))}


def restore_handlers(handlers: dict[int, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)


@contextmanager
def signals_held() -> Iterator[None]:
    """For a C library that calls back into Python, as libsndfile does to use a BytesIO. An
    exception raised there would be lost, and the library would go on with a piece missing."""
    arrived: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    handlers = replace_handlers(lambda number, _: arrived.append(number)) if is_main else {}
    try:
        yield
    finally:
        restore_handlers(handlers)
        if arrived:
            signal.raise_signal(arrived[0])
