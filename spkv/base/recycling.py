"""Large arrays for one batch after another. The system must clear each fresh page, which can cost
a tenth of a stage's time."""

import math
import weakref
from queue import Empty, SimpleQueue

import numpy as np

from spkv.base.alignment import aligned_zeros
from spkv.base.arrays import Array


class Recycler:
    """Hands out again the memory of arrays that are gone. Threads may share one."""

    def __init__(self) -> None:
        self._spare: SimpleQueue[Array] = SimpleQueue()

    def empty(self, *shape: int) -> Array:
        """Aligned float32, holding anything."""
        size = math.prod(shape)
        try:
            while len(room := self._spare.get_nowait()) < size:
                continue
        except Empty:
            room = aligned_zeros(size + size // 16)  # batches differ a little
        lent = np.frombuffer(room.data, np.float32, size)  # every view of it keeps it alive
        weakref.finalize(lent, self._spare.put, room)
        return lent.reshape(shape)
