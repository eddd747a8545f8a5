"""Reading runs of a dataset's rows, from many threads at once."""

import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from spkv.base.arrays import Array

if TYPE_CHECKING:
    import h5py


def row_reader(dataset: "h5py.Dataset") -> Callable[[int, Array], None]:
    """A function that fills a contiguous float32 array with the rows from a given one on.

    HDF5 lets one thread in at a time, so rows that lie in the file as plain bytes go around it.
    """
    offset, row_bytes = dataset.id.get_offset(), 4 * math.prod(dataset.shape[1:])

    def through_hdf5(first: int, out: Array) -> None:
        dataset.read_direct(out, np.s_[first : first + len(out)])

    if offset is None or dataset.dtype != np.float32 or dataset.file.driver != "sec2":
        return through_hdf5  # as for a merge, or a compressed copy
    file = dataset.file.id

    def directly(first: int, out: Array) -> None:
        unread, place = out.data.cast("B"), offset + first * row_bytes
        while len(unread):
            if not (count := os.preadv(file.get_vfd_handle(), [unread[: 1 << 30]], place)):
                raise OSError(f"{dataset.name} is cut short")
            unread, place = unread[count:], place + count

    return directly
