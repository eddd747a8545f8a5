"""Kaldi's own programs read what `copy` writes, and the reverse. They must be on the path."""

import subprocess

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from spkv.gmm.model import Gmm
from spkv.io.archive import open_archive
from spkv.io.models import load_model, save_model
from tests.exchange.samples import FEATURES, VECTORS
from tests.support import LINEAGE, random_gmm, save_archive

pytestmark = pytest.mark.kaldi


@pytest.fixture
def kaldi(tmp_path):
    def run(*arguments):
        result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert "WARNING" not in result.stderr
        return result.stdout

    save_archive(tmp_path / "features.h5", "features", FEATURES, list(FEATURES.values()))
    save_archive(tmp_path / "vectors.h5", "vectors", VECTORS, list(VECTORS.values()))
    return run


def numbers_in(text):
    """Kaldi's text table, read without spkv."""
    entries = (entry.split("[") for entry in text.split("]")[:-1])
    return {name.strip(): np.array(body.split(), float) for name, body in entries}


def assert_close(found, expected, tolerance):
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name].ravel(), values.ravel(), atol=tolerance)


def log_likelihoods(gmm):
    def of(frames):
        each = norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(axis=2)
        return logsumexp(each, axis=1, b=gmm.weights)

    return {name: of(frames) for name, frames in FEATURES.items()}


@pytest.mark.parametrize(
    ("kind", "form", "options"),
    [
        ("features", "ark", []),
        ("features", "ark,t", []),
        ("features", "ark", ["--compress"]),
        ("vectors", "ark", []),
        ("vectors", "ark,t", []),
    ],
)
def test_kaldi_reads_ours(spkv, kaldi, kind, form, options):
    spkv("copy", *options, f"{kind}.h5", f"{form},scp:a.ark,a.scp")
    program, expected = ("copy-feats", FEATURES) if kind == "features" else ("copy-vector", VECTORS)
    for table in ("ark:a.ark", "scp:a.scp"):
        found = numbers_in(kaldi(program, table, "ark,t:-"))
        assert_close(found, expected, 0.05 if options else 1e-5)


@pytest.mark.parametrize(
    ("kind", "form", "options"),
    [
        ("features", "ark", []),
        ("features", "ark,t", []),
        *(("features", "ark", ["--compress", f"--compression-method={m}"]) for m in range(1, 8)),
        ("vectors", "ark", []),
        ("vectors", "ark,t", []),
    ],
)
def test_we_read_kaldi_s(spkv, kaldi, tmp_path, kind, form, options):
    program = "copy-feats" if kind == "features" else "copy-vector"
    spkv("copy", f"{kind}.h5", "ark,t:seed.ark")
    kaldi(program, *options, "ark:seed.ark", f"{form},scp:a.ark,a.scp")
    expected = numbers_in(kaldi(program, "ark:a.ark", "ark,t:-"))
    for table in ("ark:a.ark", "scp:a.scp", f"ark:{program} scp:a.scp ark:- |"):
        spkv("copy", "--allow-commands", table, "back.h5")
        archive = open_archive(tmp_path / "back.h5", kind)
        assert_close(dict(zip(archive.ids, archive.read(), strict=True)), expected, 1e-5)


@pytest.mark.parametrize("form", ["gmm", "gmm,t"])
def test_kaldi_scores_with_our_gmm(spkv, kaldi, tmp_path, form):
    gmm = random_gmm(np.random.default_rng(0), 4, 5)
    save_model(tmp_path / "ubm.h5", gmm, "test", LINEAGE)
    spkv("copy", "ubm.h5", f"{form}:final.dubm")
    spkv("copy", "features.h5", "ark:a.ark")
    found = numbers_in(kaldi("gmm-global-get-frame-likes", "final.dubm", "ark:a.ark", "ark,t:-"))
    assert_close(found, log_likelihoods(gmm), 1e-4)


@pytest.mark.parametrize("binary", ["true", "false"])
def test_we_read_a_gmm_that_kaldi_trained(spkv, kaldi, tmp_path, binary):
    spkv("copy", "features.h5", "ark:a.ark")
    options = (f"--binary={binary}", "--num-gauss=2", "--num-iters=3")
    kaldi("gmm-global-init-from-feats", *options, "--num-frames=190", "ark:a.ark", "final.dubm")
    spkv("copy", "final.dubm", "ubm.h5")
    expected = numbers_in(kaldi("gmm-global-get-frame-likes", "final.dubm", "ark:a.ark", "ark,t:-"))
    assert_close(log_likelihoods(load_model(tmp_path / "ubm.h5", Gmm)[0]), expected, 1e-4)
