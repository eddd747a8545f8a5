"""A speaker's SVM scores a test by its decision value."""

from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.gmm.model import Statistics
from spkv.scoring.system import LinearSystem
from spkv.subspace.svm import SvmBackground


class SvmSystem(LinearSystem):
    """A model is a weight vector, then a bias. Each of its recordings is one positive example."""

    def __init__(self, background: SvmBackground) -> None:
        self._background = background

    def enroll(self, recordings: Statistics | Array, groups: Sequence[Array]) -> Array:
        points = self._background.space.points(recordings)
        return np.array([self._background.separate(points[group]) for group in groups])

    def prepare_tests(self, recordings: Statistics | Array) -> Array:
        points = self._background.space.points(recordings)
        return np.hstack([points, np.ones((len(points), 1), points.dtype)])
