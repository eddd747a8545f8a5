"""Fishervoice's score: the signed cosine of centred reference vectors (Eq. 14)."""

import numpy as np

from spkv.base.arrays import Array
from spkv.gmm.model import Statistics
from spkv.scoring.cosine import CosineSystem
from spkv.subspace.discriminant import gram_root
from spkv.subspace.fishervoice import Fishervoice


class FishervoiceSystem(CosineSystem):
    """In factor space the reference vectors W'y span at most the rank of V. A root of WW' gives
    the same cosines from vectors of that length."""

    def __init__(self, model: Fishervoice) -> None:
        self._model, self._root = model, None
        if model.in_factor_space:
            self._root = gram_root(np.hstack(model.projections).T.astype(float))

    def prepare_tests(self, recordings: Statistics | Array) -> Array:
        if self._root is None:
            return super().prepare_tests(self._model.extract(recordings))
        return super().prepare_tests(self._model.centred_inputs(recordings) @ self._root)
