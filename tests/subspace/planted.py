"""Data drawn from known models, and slow float64 statements of the mathematics."""

import numpy as np

from spkv.gmm.model import Statistics
from spkv.subspace.jfa import Jfa
from tests.support import random_gmm


class InMemory:
    """Statistics with an archive's way of reading."""

    def __init__(self, stats):
        self.stats = stats

    def __len__(self):
        return len(self.stats)

    def read(self, positions):
        return Statistics(self.stats.zeroth[positions], self.stats.first[positions])


def random_jfa(rng, components=6, dimension=5, voices=4, channels=3, residual=False):
    return Jfa(
        random_gmm(rng, components, dimension),
        rng.normal(0, 0.3, (components, dimension, voices)).astype(np.float32),
        rng.normal(0, 0.2, (components, dimension, channels)).astype(np.float32),
        rng.uniform(0.1, 0.4, components).astype(np.float32) if residual else None,
    )


def draw_stats(rng, ubm, offsets, frames=200):
    """Statistics of recordings whose means are the UBM's plus whitened `offsets` (N, C, D)."""
    shares = rng.dirichlet(20 * ubm.num_components * ubm.weights, len(offsets))
    counts = (shares * frames * rng.uniform(0.5, 1.5, (len(offsets), 1)))[:, :, None]
    white = counts * offsets + np.sqrt(counts) * rng.normal(size=offsets.shape)
    first = counts * ubm.means + white * np.sqrt(ubm.variances)
    return Statistics(counts[:, :, 0].astype(np.float32), first.astype(np.float32))


def draw_sessions(rng, jfa, sizes, frames=200):
    """Statistics of speakers with `sizes` recordings each, and each speaker's positions."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    voices = np.einsum("cdr,sr->scd", jfa.voices, rng.normal(size=(len(sizes), jfa.voice_rank)))
    if jfa.residual is not None:
        voices += jfa.residual[:, None] * rng.normal(size=voices.shape)
    x = rng.normal(size=(len(owners), jfa.channels.shape[2]))
    offsets = voices[owners] + np.einsum("cdr,nr->ncd", jfa.channels, x)
    return draw_stats(rng, jfa.ubm, offsets, frames), split_by_sizes(sizes)


def split_by_sizes(sizes):
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


def draw_vectors(rng, sizes, dimension):
    """Vectors with a mean, and correlated variation between and within speakers."""
    between, within = rng.normal(size=(2, dimension, dimension))
    voices = np.repeat(rng.normal(size=(len(sizes), dimension)) @ between, sizes, axis=0)
    vectors = 3 + voices + rng.normal(size=voices.shape) @ (0.2 * within + np.eye(dimension))
    return vectors, split_by_sizes(sizes)


def in_feature_units(ubm, loadings):
    """(CD, R) float64."""
    return (np.sqrt(ubm.variances)[:, :, None] * loadings).reshape(ubm.means.size, -1)


def literal_posterior(ubm, matrices, stats, rows):
    """The mean and covariance of factors shared by recordings `rows`, where recording h has the
    supervector m + matrices[h] w; and the log-likelihood less the UBM's."""
    precision, linear = np.eye(matrices[0].shape[1]), 0
    for matrix, row in zip(matrices, rows, strict=True):
        counts = np.repeat(stats.zeroth[row].astype(float), ubm.dimension)
        centred = stats.first[row].ravel() - counts * ubm.means.ravel()
        precision += matrix.T @ np.diag(counts / ubm.variances.ravel()) @ matrix
        linear += matrix.T @ (centred / ubm.variances.ravel())
    covariance = np.linalg.inv(precision)
    gain = (linear @ covariance @ linear + np.linalg.slogdet(covariance)[1]) / 2
    return covariance @ linear, covariance, gain


def literal_speaker(jfa, stats, rows):
    """The factors [y z] and the offset Vy + Dz, by one dense solve for y, z and every x."""
    speaker, channels = in_feature_units(jfa.ubm, jfa.voices), jfa.channels
    if jfa.residual is not None:
        diagonal = (np.sqrt(jfa.ubm.variances) * jfa.residual[:, None]).ravel()
        speaker = np.hstack([speaker, np.diag(diagonal)])
    own_channel = [np.kron(pick, in_feature_units(jfa.ubm, channels)) for pick in np.eye(len(rows))]
    matrices = [np.hstack([speaker, channel]) for channel in own_channel]
    factors = literal_posterior(jfa.ubm, matrices, stats, rows)[0][: speaker.shape[1]]
    return factors, speaker @ factors


def literal_scatter(vectors, speakers, neighbours, exponent):
    scatter = np.zeros((vectors.shape[1],) * 2)

    def nearest(x, candidates):
        ranked = sorted(candidates, key=lambda n: np.linalg.norm(vectors[n] - x))[:neighbours]
        return vectors[ranked].mean(axis=0), np.linalg.norm(vectors[ranked[-1]] - x) ** exponent

    for i, own in enumerate(speakers):
        for n in own if len(own) > 1 else []:
            _, d_i = nearest(vectors[n], [m for m in own if m != n])
            for other in speakers[:i] + speakers[i + 1 :]:
                mean, d_j = nearest(vectors[n], other)
                weight = min(d_i, d_j) / (d_i + d_j) if d_i + d_j else 0.5
                scatter += weight * np.outer(vectors[n] - mean, vectors[n] - mean)
    return scatter


def covariance_error(found, planted):
    """The relative distance between WW' of two loadings, which rotations leave alone."""
    found, planted = (w.reshape(-1, w.shape[-1]) for w in (found, planted))
    truth = planted @ planted.T
    return np.linalg.norm(found @ found.T - truth) / np.linalg.norm(truth)


def cosines(vectors):
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return directions @ directions.T


def score_all(system, recordings, groups):
    models = system.enroll(recordings, groups).astype(np.float32)  # as they are stored
    return system.score_all(system.prepare_models(models), system.prepare_tests(recordings))
