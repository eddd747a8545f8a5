"""extract-feats against a chain of Kaldi's own programs, which must be on the path."""

import subprocess

import numpy as np
import pytest

from tests.features.signals import bursts, load_features, save_audio, save_data

pytestmark = pytest.mark.kaldi

SHARED = "--sample-frequency=8000\n--dither=0\n--snip-edges=false\n--raw-energy=false\n"
DELTAS = "--delta-order=2 --delta-window=3"
VAD = "--vad-energy-threshold=5.5 --vad-frames-context=2 --vad-proportion-threshold=0.12"


@pytest.mark.parametrize(
    "sliding",
    ["--center=true --cmn-window=300", "--norm-vars=true --cmn-window=200 --min-cmn-window=50"],
)
def test_deltas_vad_and_sliding_normalisation_equal_kaldis(spkv, tmp_path, sliding):
    save_data(tmp_path, {"a": save_audio(tmp_path / "a.wav", bursts(seconds=9))})
    (tmp_path / "mfcc.conf").write_text(SHARED)
    script = f"""
        compute-mfcc-feats --config=mfcc.conf scp:wav.scp ark:mfcc.ark
        compute-vad {VAD} ark:mfcc.ark ark:vad.ark
        add-deltas {DELTAS} ark:mfcc.ark ark:- | select-voiced-frames ark:- ark:vad.ark ark:- |
            apply-cmvn-sliding {sliding} ark:- ark,t:-
    """
    shell = ["bash", "-eo", "pipefail", "-c", script]
    text = subprocess.run(shell, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    expected = np.array(text.split()[2:-1], float).reshape(-1, 39)
    assert 400 < len(expected) < 800
    options = f"--config=mfcc.conf {DELTAS} --vad=energy {VAD} --norm=sliding {sliding}"
    spkv("extract-feats", *options.split(), ".", "out.h5")
    np.testing.assert_allclose(load_features(tmp_path / "out.h5")["a"], expected, atol=3e-3)
