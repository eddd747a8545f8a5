"""Telephone audio and tiny development sets, through real processes."""

import numpy as np
import soundfile

from spkv.io.scores import read_scores
from tests.features.signals import bursts, load_features, save_audio, save_data
from tests.support import write_list


def features_by_pair(spkv, folder, pairs):
    """Each pair is an entry of wav.scp, and one for the same samples as plain WAV."""
    entries = {f"{n}-{side}": pair[side] for n, pair in enumerate(pairs) for side in (0, 1)}
    spkv("extract-feats", "--sample-frequency=8000", save_data(folder, entries), "out.h5")
    found = list(load_features(folder / "out.h5").values())
    assert len(found) == 2 * len(pairs) > 0
    return found[::2], found[1::2]


def test_sphere_codings_and_streamed_wav_equal_plain_wav(spkv, tmp_path):
    pairs = []
    for coding in "ULAW", "ALAW", "PCM_16":
        sphere = save_audio(tmp_path / f"{coding}.sph", bursts(), format="NIST", subtype=coding)
        decoded, _ = soundfile.read(sphere, dtype="int16")
        pairs.append((sphere, save_audio(tmp_path / f"{coding}.wav", decoded)))
    content = bytearray(pairs[-1][1].read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    (tmp_path / "streamed.wav").write_bytes(content)
    pairs.append(("streamed.wav", pairs[-1][1]))
    np.testing.assert_equal(*features_by_pair(spkv, tmp_path, pairs))


def test_shorten_equals_plain_wav(spkv, tmp_path, test_data):
    folder, stem = test_data / "nist/sphere", "123_2ulaw_shn"
    pairs = [(f"{folder}/{stem}.sph:B", f"{folder}/expected/{stem}.wav:B")]
    np.testing.assert_equal(*features_by_pair(spkv, tmp_path, pairs))


def test_calibration_on_few_separated_scores_claims_little(spkv, tmp_path):
    write_list(tmp_path / "trials", [("m", n, "tgt" if n < 3 else "imp") for n in range(8)])
    write_list(tmp_path / "dev", [("m", n, n + 100 * (n < 3)) for n in range(8)])
    write_list(tmp_path / "new", [("x", "low", -1e6), ("x", "high", 1e6)])
    assert "natural-log" in spkv("train-fusion", "trials", "dev", "fusion.h5").stderr
    spkv("apply-fusion", "fusion.h5", "new", "ratios")
    low, high = read_scores(tmp_path / "ratios").values
    assert -np.log(3 + 2) < low < 0 < high < np.log(5 + 2)
