import os

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spkv.io.rows import row_reader

VALUES = np.arange(6000, dtype=np.float32).reshape(100, 20, 3)
STORED = {
    "plain": ({}, {}, {}),
    "after a user block": ({"userblock_size": 1024}, {}, {}),
    "compressed": ({}, {"compression": "gzip"}, {}),
    "doubles": ({}, {"dtype": "f8"}, {}),
    "big-endian": ({}, {"dtype": ">f4"}, {}),
    "another driver": ({}, {}, {"driver": "core"}),
}


@pytest.mark.parametrize(("creating", "storing", "opening"), STORED.values(), ids=STORED)
def test_rows_are_the_same_however_they_are_stored(tmp_path, creating, storing, opening):
    with h5py.File(tmp_path / "a.h5", "w", **creating) as file:
        file.create_dataset("data", data=VALUES, **storing)
    with h5py.File(tmp_path / "a.h5", **opening) as file:
        row_reader(file["data"])(37, out := np.empty((63, 20, 3), np.float32))
    assert_array_equal(out, VALUES[37:])


def test_a_file_that_shrinks_after_opening_is_an_error(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = VALUES
    with h5py.File(tmp_path / "a.h5") as file:
        read = row_reader(file["data"])
        os.truncate(tmp_path / "a.h5", 20_000)
        with pytest.raises(OSError, match="cut short"):
            read(0, np.empty_like(VALUES))
