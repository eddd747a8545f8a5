"""The PLDA log-likelihood ratio (natural logarithm), for any number of enrolment recordings."""

from collections.abc import Sequence

import numpy as np

from spkv.base.arrays import Array
from spkv.scoring.system import LinearSystem
from spkv.subspace.plda import Plda
from spkv.subspace.sessions import group_means


class PldaSystem(LinearSystem):
    """A model is the mean of its recordings' coordinates, then their number.

    The ratio is quadratic in the test's coordinates v, and so linear in [v, v², 1].
    """

    GIVES_RATIOS = True

    def __init__(self, plda: Plda) -> None:
        self._plda = plda

    def enroll(self, recordings: Array, groups: Sequence[Array]) -> Array:
        means = group_means(self._plda.coordinates(recordings), groups)
        return np.column_stack([means, [len(group) for group in groups]])

    def prepare_models(self, models: Array) -> Array:
        psi, sizes = self._plda.between, models[:, -1:].astype(float)
        uncertainty = psi / (1 + sizes * psi)
        # The test is N(mean, same) if it is this speaker's, and N(0, other) if not.
        mean, same, other = sizes * uncertainty * models[:, :-1], 1 + uncertainty, 1 + psi
        constant = (np.log(other / same) - mean**2 / same).sum(axis=1) / 2
        return np.column_stack([mean / same, (1 / other - 1 / same) / 2, constant])

    def prepare_tests(self, recordings: Array) -> Array:
        coordinates = self._plda.coordinates(recordings)
        return np.column_stack([coordinates, coordinates**2, np.ones(len(coordinates))])
