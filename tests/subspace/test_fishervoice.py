import numpy as np
import pytest
from numpy.testing import assert_allclose

from spkv.scoring.fishervoice import FishervoiceSystem
from spkv.subspace import discriminant
from spkv.subspace.fishervoice import FishervoiceOptions, fishervoice_inputs, train_fishervoice
from spkv.subspace.jfa import SUPERVECTORS
from tests.subspace.planted import (
    cosines,
    draw_sessions,
    draw_vectors,
    literal_scatter,
    literal_speaker,
    random_jfa,
    score_all,
)

SIZES = [5, 1, 7, 2, 5, 4, 9, 5]


def literal_fishervoice(vectors, speakers, options):
    """Steps B.2 to B.4 of the paper."""

    def leading(scatter, count):
        values, axes = np.linalg.eigh(scatter)
        return values[::-1][:count], axes[:, ::-1][:, :count]

    outputs = []
    for x in np.split(vectors - vectors.mean(axis=0), options.num_slices, axis=1):
        f1 = x @ leading(np.cov(x.T), options.pca_dim)[1]
        within = sum(len(s) * np.cov(f1[s].T, bias=True) for s in speakers if len(s) > 1)
        values, axes = leading(within, options.within_dim)
        f2 = f1 @ axes / np.sqrt(values + options.shrinkage * (values.mean() - values))
        between = literal_scatter(f2, speakers, options.neighbours, options.exponent)
        outputs.append(f2 @ leading(between, options.between_dim)[1])
    return np.hstack(outputs)


@pytest.mark.parametrize("neighbours, exponent", [(4, 1.0), (1, 2.0), (20, 0.5)])
@pytest.mark.parametrize("block", [4, 256])
def test_the_scatter_matches_a_literal_loop(neighbours, exponent, block, monkeypatch):
    monkeypatch.setattr(discriminant, "NEIGHBOURS_PER_BLOCK", block)
    monkeypatch.setattr(discriminant, "DISTANCES_PER_BLOCK", block)
    rng = np.random.default_rng(0)
    vectors, speakers = draw_vectors(rng, SIZES * 2, 6)
    order = rng.permutation(len(vectors))
    vectors, speakers = vectors[np.argsort(order)], [order[group] for group in speakers]
    found = discriminant.nonparametric_scatter(vectors, speakers, neighbours, exponent)
    assert_allclose(found, literal_scatter(vectors, speakers, neighbours, exponent), rtol=1e-8)


def test_the_scatter_of_repeated_vectors_matches_a_literal_loop():
    vectors, speakers = draw_vectors(np.random.default_rng(1), [2, 2, 3], 4)
    vectors[1:4] = vectors[0]
    found = discriminant.nonparametric_scatter(vectors, speakers, 4)
    assert_allclose(found, literal_scatter(vectors, speakers, 4, 1), rtol=1e-8)


@pytest.mark.parametrize("residual", [False, True], ids=["factor-space", "direct"])
@pytest.mark.parametrize("kind", SUPERVECTORS)
def test_scores_equal_the_papers_steps_on_whole_supervectors(kind, residual):
    rng = np.random.default_rng(2)
    jfa = random_jfa(rng, voices=8, residual=residual)
    stats, speakers = draw_sessions(rng, jfa, SIZES)
    alone = [np.array([n]) for n in range(len(stats))]
    means = jfa.ubm.means + [literal_speaker(jfa, stats, n)[1].reshape(6, 5) for n in alone]
    if kind != "standard":
        means *= np.sqrt(jfa.ubm.weights)[:, None]
    if kind == "kernel":
        means /= np.sqrt(jfa.ubm.variances)
    options = FishervoiceOptions(kind, 3, pca_dim=6, within_dim=5, between_dim=4, shrinkage=0.2)
    expected = cosines(literal_fishervoice(means.reshape(-1, 30), speakers, options))

    model = train_fishervoice(jfa, fishervoice_inputs(jfa, kind, stats), speakers, options)
    assert model.in_factor_space != residual
    assert model.extract(stats).shape == (len(stats), 12)
    assert_allclose(cosines(model.extract(stats)), expected, atol=5e-4)
    assert_allclose(score_all(FishervoiceSystem(model), stats, alone), expected, atol=5e-4)


def test_slices_wider_than_the_data_equal_the_papers_steps():
    vectors, speakers = draw_vectors(np.random.default_rng(3), SIZES, 100)
    options = FishervoiceOptions(num_slices=2, pca_dim=12, within_dim=11, between_dim=7)
    found = train_fishervoice(None, vectors, speakers, options).extract(vectors)
    assert_allclose(
        cosines(found), cosines(literal_fishervoice(vectors, speakers, options)), 0, 1e-5
    )


def test_unequal_slices_cover_every_dimension_and_a_constant_one_adds_nothing():
    vectors, speakers = draw_vectors(np.random.default_rng(4), SIZES, 11)
    vectors[:, :3] = 2.5
    model = train_fishervoice(None, vectors, speakers, FishervoiceOptions(num_slices=3))
    assert [projection.shape for projection in model.projections] == [(3, 0), (4, 4), (4, 4)]
    assert np.isfinite(model.extract(vectors)).all()


def test_the_second_projection_weights_axes_by_their_between_speaker_variance():
    vectors, speakers = draw_vectors(np.random.default_rng(5), SIZES * 3, 6)
    options = FishervoiceOptions(num_slices=1, second_projection=True)
    projected = train_fishervoice(None, vectors, speakers, options).extract(vectors)
    within = discriminant.within_covariance(projected, speakers)
    between = discriminant.between_covariance(projected, speakers)
    psi = np.diag(between) / np.diag(within)
    assert_allclose(within, np.diag(psi / (1 + 2 * psi)), atol=1e-5)
    assert_allclose(between, np.diag(np.diag(between)), atol=1e-4)
