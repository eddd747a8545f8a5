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
