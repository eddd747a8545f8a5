import threading
import time

import pytest

from spkv.base import parallel


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("mapping", [parallel.parallel_map, parallel.parallel_map_of_brief])
def test_results_and_the_first_error_come_in_order(monkeypatch, mapping, threads):
    monkeypatch.setattr(parallel, "_threads", threads)
    begun, results = [], []

    def work(item):
        begun.append(item)
        time.sleep(item % 3 / 1000)
        if item >= 50:
            raise ValueError(item)
        return -item

    with pytest.raises(ValueError, match="50"):
        results.extend(mapping(work, range(1000)))
    assert results == [-item for item in range(50)]
    assert len(set(begun)) == len(begun) < 70


@pytest.mark.parametrize("threads", [1, 3])
def test_a_loop_does_every_item_or_raises_an_error(monkeypatch, threads):
    monkeypatch.setattr(parallel, "_threads", threads)
    done = []
    parallel.parallel_for(done.append, range(100))
    assert sorted(done) == list(range(100))

    def work(item):
        if item == 5:
            raise ValueError(item)

    with pytest.raises(ValueError, match="5"):
        parallel.parallel_for(work, range(100))


def test_a_loop_within_a_map_shares_its_workers_and_holds_up_its_next_item(monkeypatch):
    monkeypatch.setattr(parallel, "_threads", 3)
    workers, begun = set(), []

    def note(_):
        workers.add(threading.current_thread())
        time.sleep(0.001)

    def work(item):
        begun.append(item)
        note(item)
        return item

    with parallel.shared_threads():
        for item in parallel.parallel_map(work, range(12), spare=0):
            parallel.parallel_for(note, range(6))
            assert max(begun) < item + 3
    assert len(workers) <= 3
    assert not any(worker.is_alive() for worker in workers)
    assert list(parallel.parallel_map(abs, [-1, -2])) == [1, 2]
