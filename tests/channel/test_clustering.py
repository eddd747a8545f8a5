import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans

from spkv.channel.clustering import cluster, principal_coordinates


def blobs(count, dimension, spread):
    rng = np.random.default_rng(0)
    labels = rng.choice(count, 600, p=rng.dirichlet(np.full(count, 3)))
    points = spread * rng.normal(size=(count, dimension))[labels] + rng.normal(
        size=(600, dimension)
    )
    return points.astype(np.float32), labels


def test_principal_coordinates_are_those_of_the_svd():
    points, _ = blobs(6, 80, 1)
    left, values, _ = np.linalg.svd(points, full_matrices=False)
    found = principal_coordinates(points, 6, np.random.default_rng(0))
    assert_allclose(abs(found[:, ::-1]), abs(left[:, :6] * values[:6]), atol=1e-3)


@pytest.mark.parametrize("spread", [0.5, 1, 3])
def test_clusters_are_as_tight_as_scikit_learns(spread):
    points, _ = blobs(12, 10, spread)
    labels = cluster(points, None, 12, 0)
    error = sum(points[labels == n].var(axis=0).sum() * (labels == n).sum() for n in range(12))
    assert error < 1.02 * KMeans(12, n_init=10, random_state=0).fit(points).inertia_
    assert (np.diff(np.bincount(labels)) <= 0).all()


@pytest.mark.parametrize("distinct", [1, 3])
def test_copies_of_few_recordings_give_no_more_clusters(distinct):
    points = np.tile(blobs(5, 30, 1)[0][:distinct], (20, 1))
    labels = cluster(points, None, 12, 0).reshape(20, distinct)
    assert (labels == labels[0]).all()
    assert sorted(labels[0]) == list(range(distinct))
