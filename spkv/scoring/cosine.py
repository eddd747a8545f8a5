"""Cosine scoring of any vectors."""

from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.scoring.system import LinearSystem


def unit_length(vectors: Array) -> Array:
    """Rows scaled to length one. A zero row stays zero, so that its cosines are zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


class CosineSystem(LinearSystem):
    """A model is the mean direction of its recordings' prepared vectors."""

    def enroll(self, recordings: Array, groups: Sequence[Array]) -> Array:
        directions = self.prepare_tests(recordings)
        return unit_length(np.array([directions[group].sum(axis=0) for group in groups]))

    def prepare_tests(self, recordings: Array) -> Array:
        return unit_length(recordings)
