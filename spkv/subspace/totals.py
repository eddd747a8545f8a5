"""Sums over recordings that are too large for each thread to have its own."""

from collections.abc import Callable

import numpy as np

from spkv.base.alignment import aligned_zeros
from spkv.base.arrays import Array
from spkv.base.parallel import parallel_for, runs
from spkv.subspace import rounded

COLUMNS_PER_PIECE = 1024


class Total:
    """Σ left' right over batches. `right` is much the wider, and threads share out its columns."""

    def __init__(self, rows: int, columns: int) -> None:
        self._padded = aligned_zeros(*rounded.product_shape(rows, columns))
        self.value = self._padded[:rows, :columns]

    def add(
        self,
        left: Array,
        right: Array,
        float_rows: bool | Array = False,
        float_columns: bool | Array = False,
    ) -> None:
        """In 16 bits, but for the rows and columns that the masks choose."""
        if np.all(float_rows) or np.all(float_columns):
            self._add_in_floats(left, right)
            return
        rows, blocks = np.flatnonzero(float_rows), runs(len(left), rounded.DEPTH)
        rounded_left = [rounded.Rows.of(left[run].T) for run in blocks]
        column_mask = np.broadcast_to(float_columns, right.shape[1])

        def add_piece(piece: slice) -> None:
            total, part = self.value[:, piece], right[:, piece]
            columns = np.flatnonzero(column_mask[piece])
            by_rows = total[rows] + left.T[rows] @ part
            by_columns = total[:, columns] + left.T @ part[:, columns]
            for run, block in zip(blocks, rounded_left, strict=True):
                rounded.multiply(
                    block, rounded.Columns.of(part[run]), self._padded, piece.start, True
                )
            total[rows], total[:, columns] = by_rows, by_columns

        self._by_pieces(add_piece)

    def _add_in_floats(self, left: Array, right: Array) -> None:
        def add_piece(piece: slice) -> None:
            self.value[:, piece] += left.T @ right[:, piece]

        self._by_pieces(add_piece)

    def _by_pieces(self, work: Callable[[slice], None]) -> None:
        starts = range(0, self.value.shape[1], COLUMNS_PER_PIECE)
        parallel_for(work, (slice(start, start + COLUMNS_PER_PIECE) for start in starts))
