"""The SVM's dual problem, by sequential minimal optimisation with second-order choice of pairs.

It maximises y'β − β'Kβ / 2, where Σβ = 0 and each β_i lies between 0 and y_i × cost. The decision
value of x is Σ β_i K(x_i, x) + bias.
"""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel

FLATTEST = 1e-12  # stands in for the curvature between equal points
MOST_STEPS = 10_000_000


@kernel
def solve_dual(gram: Array, labels: Array, cost: float, tolerance: float) -> tuple[Array, float]:
    """β and the bias, for `labels` y of ±1 with both present. NaN if it does not converge."""
    duals, residuals = np.zeros(len(labels)), labels.copy()  # y − Kβ
    lowest, highest = np.minimum(cost * labels, 0), np.maximum(cost * labels, 0)
    for _ in range(MOST_STEPS):
        # Weight moves to i, from the j where that gains most.
        i, top, bottom = 0, -np.inf, np.inf
        for n in range(len(labels)):
            if duals[n] < highest[n] and residuals[n] > top:
                i, top = n, residuals[n]
        j, best, step = 0, 0.0, 0.0
        for n in range(len(labels)):
            if duals[n] > lowest[n]:
                gap, curvature = top - residuals[n], gram[i, i] + gram[n, n] - 2 * gram[i, n]
                ideal, bottom = gap / max(curvature, FLATTEST), min(bottom, residuals[n])
                if gap > 0 and gap * ideal > best:
                    j, best, step = n, gap * ideal, ideal
        if top - bottom < tolerance:
            # Where no point lies on the margin, a range of biases is optimal: take its middle.
            return duals, (top + bottom) / 2
        rise, fall = highest[i] - duals[i], duals[j] - lowest[j]
        step = min(step, rise, fall)
        duals[i] = highest[i] if step == rise else duals[i] + step
        duals[j] = lowest[j] if step == fall else duals[j] - step
        for n in range(len(labels)):
            residuals[n] -= step * (gram[i, n] - gram[j, n])
    return duals, np.nan
