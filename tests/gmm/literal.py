"""Slow float64 formulas to test the kernel against."""

import numpy as np
from scipy.special import logsumexp, softmax


def log_densities(gmm, frames):
    """(T, C): log w_c N(x_t; mean_c, variance_c)."""
    columns = [
        np.log(weight) - 0.5 * (np.log(2 * np.pi * var) + (frames - mean) ** 2 / var).sum(axis=1)
        for weight, mean, var in zip(gmm.weights, gmm.means, gmm.variances, strict=True)
    ]
    return np.column_stack(columns)


def posteriors(gmm, frames):
    return softmax(log_densities(gmm, frames), axis=1)


def log_likelihoods(gmm, frames):
    return logsumexp(log_densities(gmm, frames), axis=1)
