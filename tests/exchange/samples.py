"""Small tables with awkward ids."""

import numpy as np

from spkv.io.archive import open_archive

_IDS = ["007", "a/b", ".", "id1/vid/001.wav", "话者", "ids"]
_RNG = np.random.default_rng(0)
FEATURES = {name: _RNG.standard_normal((30 + i, 5), np.float32) for i, name in enumerate(_IDS)}
VECTORS = {name: _RNG.standard_normal(7, np.float32) for name in _IDS}


def assert_holds(path, kind, expected):
    archive = open_archive(path, kind)
    np.testing.assert_equal(dict(zip(archive.ids, archive.read(), strict=True)), expected)
