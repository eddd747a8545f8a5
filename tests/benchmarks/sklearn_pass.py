"""One EM pass of scikit-learn in float32: `python sklearn_pass.py UBM FEATS`.

`fit` would add a second E-step and hold frames × components several times over, so this calls
the two steps themselves, a block at a time.
"""

import sys

import h5py
import numpy as np
from sklearn.mixture import GaussianMixture

BLOCK_FRAMES = 100_000

if __name__ == "__main__":
    with h5py.File(sys.argv[1]) as ubm:
        weights, means, variances = (
            ubm[name][()].astype(np.float32) for name in ("weights", "means", "variances")
        )
    mixture = GaussianMixture(len(weights), covariance_type="diag")
    with h5py.File(sys.argv[2]) as features:
        for start in range(0, len(features["data"]), BLOCK_FRAMES):
            frames = features["data"][start : start + BLOCK_FRAMES]
            mixture.weights_, mixture.means_ = weights, means
            mixture.precisions_cholesky_ = variances**-0.5
            _, log_posteriors = mixture._e_step(frames)
            mixture._m_step(frames, log_posteriors)
            assert log_posteriors.dtype == np.float32
