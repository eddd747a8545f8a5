import numpy as np

from spkv.base.recycling import Recycler


def test_memory_is_reused_once_its_last_view_is_gone():
    memory = Recycler()
    first = memory.empty(10, 20)
    address, view = first.ctypes.data, first[2:].T
    del first
    second = memory.empty(10, 20)
    assert not np.shares_memory(second, view)
    del view
    assert memory.empty(3, 7).ctypes.data == address
    assert address % 64 == 0


def test_a_larger_array_gets_its_whole_size():
    memory = Recycler()
    memory.empty(5)
    assert memory.empty(100, 3).shape == (100, 3)
    assert memory.empty(0, 3).shape == (0, 3)
