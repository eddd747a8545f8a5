import multiprocessing
import os
import signal
import time
from select import select

import numpy as np
import pytest

from spkv.base import forked, parallel
from spkv.base.errors import UserError
from spkv.base.forked import forked_call, forked_map


@pytest.fixture(autouse=True)
def three_processes(monkeypatch):
    monkeypatch.setattr(parallel, "_threads", 3)
    yield
    assert not multiprocessing.active_children()


def mapped(work, items):
    with forked_map(work, items) as results:
        return list(results)


def test_results_come_in_order_from_other_processes():
    def work(n):
        time.sleep(0.2 * (n < 3))
        return n, os.getpid()

    numbers, pids = zip(*mapped(work, range(5000)), strict=True)
    assert list(numbers) == list(range(5000))
    assert len(set(pids) - {os.getpid()}) == 3


def test_an_error_is_raised_in_its_turn_and_ends_the_others():
    def work(n):
        if n == 2:
            raise OSError(28, "No space left on device", "out")
        time.sleep(600 * (n > 2))
        return n

    with forked_map(work, range(9)) as results:
        assert [next(results), next(results)] == [0, 1]
        with pytest.raises(OSError, match="No space left on device: 'out'"):
            next(results)


def test_a_call_starts_before_its_result_is_asked_for():
    read_end, write_end = os.pipe()
    with forked_call(lambda: os.write(write_end, b"begun") and os.getpid()) as result:
        assert select([read_end], [], [], 60)[0]
        assert result() != os.getpid()
    os.close(read_end)
    os.close(write_end)


def test_a_killed_worker_is_reported():
    with pytest.raises(UserError, match="killed"):
        mapped(lambda n: n == 4 and os.kill(os.getpid(), signal.SIGKILL), range(9))


def test_results_of_any_size_outlast_their_slots(monkeypatch):
    monkeypatch.setattr(forked, "BYTES_PER_WORKER", 3 * 200_000)
    sizes = [0, 10, 20_000, 24_990, 25_000, 500_000] * 8
    results = mapped(lambda n: np.arange(sizes[n]) + n, range(len(sizes)))
    for n, result in enumerate(results):
        assert np.array_equal(result, np.arange(sizes[n]) + n)


def test_a_worker_that_is_ended_before_it_begins_says_nothing(capfd):
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # raises, as in a stage
    try:
        for _ in range(20):
            with forked_map(abs, range(3)):
                pass
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert not capfd.readouterr().err
