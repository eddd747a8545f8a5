"""Cosine scoring of any vectors."""

from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.scoring.system import LinearSystem
from spkv.subspace.discriminant import unit_length


class CosineSystem(LinearSystem):
    """A model is the mean direction of its recordings' prepared vectors."""

    def enroll(self, recordings: Array, groups: Sequence[Array]) -> Array:
        directions = self.prepare_tests(recordings)
        return unit_length(np.array([directions[group].sum(axis=0) for group in groups]))

    def prepare_tests(self, recordings: Array) -> Array:
        return unit_length(recordings)
