import numpy as np
import pytest
from numpy.testing import assert_allclose

from spkv.base.errors import UserError
from spkv.scoring import normalization
from spkv.scoring.normalization import NORMS, Scorer
from spkv.scoring.system import LinearSystem


class InnerProduct(LinearSystem):
    def enroll(self, recordings, groups):
        return np.array([recordings[group].mean(axis=0) for group in groups])

    def prepare_tests(self, recordings):
        return recordings


def normalised(norm, models, tests, t_models, z_recordings, top_n=200, t_prefix="t"):
    scorer = Scorer(InnerProduct(), models, norm, top_n)
    scorer.set_t_cohort([f"{t_prefix}{n}" for n in range(len(t_models))], t_models)
    z_ids = [f"z{n}" for n in range(len(z_recordings))]
    scorer.set_z_cohort([(z_ids[:2], z_recordings[:2]), (z_ids[2:], z_recordings[2:])])
    test_rows, model_rows = np.divmod(np.arange(len(models) * len(tests)), len(models))
    return scorer.score(tests, model_rows, test_rows).reshape(len(tests), -1).T


@pytest.mark.parametrize(
    ("norm", "expected"),
    [("z", 1.388730), ("t", 0.925820), ("z-then-t", 2.474874), ("t-then-z", 0.981221)],
)
def test_worked_example(norm, expected):
    # Rows: the model, then three T models. Columns: the test, then three Z recordings.
    scores = np.array([[5, 0, 1, 5], [1, 0, 2, 1], [2, 1, 0, 5], [6, 3, 7, 2]], float)
    found = normalised(norm, scores[:1], np.eye(4)[:1], scores[1:], np.eye(4)[1:])
    assert_allclose(found, [[expected]], atol=1e-6)


@pytest.mark.parametrize("norm", NORMS)
def test_matches_literal_formulas(norm, monkeypatch):
    monkeypatch.setattr(normalization, "MODELS_PER_BLOCK", 2)
    rng = np.random.default_rng(0)
    models, tests, t_models, z_recordings = (rng.normal(1, 1, (n, 6)) for n in (5, 3, 9, 11))

    def standard(score, cohort, top=None):
        cohort = np.sort(cohort)[::-1][:top]
        return (score - cohort.mean()) / cohort.std()

    def z(model, test, top=None):
        return standard(model @ test, z_recordings @ model, top)

    def t(model, test, top=None):
        return standard(model @ test, t_models @ test, top)

    formula = {
        "none": np.dot,
        "z": z,
        "t": t,
        "z-then-t": lambda m, x: standard(z(m, x), [z(other, x) for other in t_models]),
        "t-then-z": lambda m, x: standard(t(m, x), [t(m, other) for other in z_recordings]),
        "s": lambda m, x: (z(m, x) + t(m, x)) / 2,
        "adaptive-s": lambda m, x: (z(m, x, 4) + t(m, x, 4)) / 2,
    }[norm]
    expected = [[formula(model, test) for test in tests] for model in models]
    assert_allclose(normalised(norm, models, tests, t_models, z_recordings, top_n=4), expected)


@pytest.mark.parametrize("norm", ["z-then-t", "t-then-z"])
def test_a_recording_in_both_cohorts_is_not_its_own_impostor(norm):
    scores = np.random.default_rng(1).normal(size=(5, 5))
    inflated = scores + np.diag([0, 100, 100, 100, 100])
    plain, with_own = (
        normalised(norm, s[:1], np.eye(5)[:1], s[1:], np.eye(5)[1:], t_prefix="z")
        for s in (scores, inflated)
    )
    assert_allclose(with_own, plain)


def test_a_cohort_of_equal_scores_is_refused():
    with pytest.raises(UserError, match="all equal"):
        normalised("z", np.eye(3), np.eye(3), np.eye(3), np.ones((4, 3)))
