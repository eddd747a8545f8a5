"""The front end against Kaldi's code and against literal float64 formulas."""

import shutil
import subprocess
from dataclasses import replace

import kaldi_native_fbank as kaldi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, signal, stats

from spkv.base.errors import UserError
from spkv.features import vad
from spkv.features.cepstra import compute_cepstra
from spkv.features.front_end import compute_features, require_usable
from spkv.features.normalization import normalize
from spkv.features.options import WINDOW_TYPES, FrontEnd
from spkv.features.warping import warp
from spkv.io.front_end import front_end_key, read_front_end
from tests.features.signals import bursts, save_audio, scaled
from tests.support import ROOT

PLAIN = FrontEnd(sample_frequency=8000, dither=0)
SAMPLES = scaled(bursts())


def kaldi_mfcc(samples, options):
    settings = kaldi.MfccOptions()
    frame, mel = settings.frame_opts, settings.mel_opts
    frame.samp_freq, frame.preemph_coeff = options.sample_frequency, options.preemphasis_coefficient
    frame.frame_length_ms, frame.frame_shift_ms = options.frame_length, options.frame_shift
    mel.num_bins, mel.low_freq, mel.high_freq = (
        options.num_mel_bins,
        options.low_freq,
        options.high_freq,
    )
    for name in ("dither", "snip_edges", "remove_dc_offset", "window_type", "blackman_coeff"):
        setattr(frame, name, getattr(options, name))
    frame.round_to_power_of_two = options.round_to_power_of_two
    for name in ("num_ceps", "use_energy", "raw_energy", "energy_floor", "cepstral_lifter"):
        setattr(settings, name, getattr(options, name))
    mfcc = kaldi.OnlineMfcc(settings)
    mfcc.accept_waveform(options.sample_frequency, samples.tolist())
    mfcc.input_finished()
    return np.array([mfcc.get_frame(t) for t in range(mfcc.num_frames_ready)])


@pytest.mark.parametrize(
    "changes",
    [
        *({"window_type": name} for name in WINDOW_TYPES),
        {"sample_frequency": 16000, "num_mel_bins": 40, "num_ceps": 40, "high_freq": -400},
        {"sample_frequency": 22050},
        {"frame_length": 30, "frame_shift": 20, "low_freq": 300, "high_freq": 3400},
        {"frame_length": 32, "frame_shift": 45},
        {"snip_edges": False},
        {"snip_edges": False, "frame_length": 20, "frame_shift": 30},
        {"round_to_power_of_two": False},
        {"use_energy": False, "cepstral_lifter": 0},
        {"raw_energy": False, "energy_floor": 1e5},
        {"remove_dc_offset": False, "preemphasis_coefficient": 0},
    ],
    ids=str,
)
def test_mfccs_equal_kaldis(changes):
    options = replace(PLAIN, **changes)
    samples = bursts(seconds=1.513, rate=options.sample_frequency)
    found = compute_features(scaled(samples), options)
    np.testing.assert_allclose(found, kaldi_mfcc(samples, options), atol=3e-3)


def test_mfccs_equal_kaldis_across_blocks_and_digital_silence():
    samples = bursts(seconds=45)
    samples[20_000:30_000] = 0
    found = compute_features(scaled(samples), PLAIN)
    np.testing.assert_allclose(found, kaldi_mfcc(samples, PLAIN), atol=3e-3)


def test_linear_cepstra_match_the_definition():
    options = replace(PLAIN, frequency_scale="linear", window_type="hamming", cepstral_lifter=0)
    frames = np.lib.stride_tricks.sliding_window_view(bursts().astype(float), 200)[::80]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - 0.97 * np.hstack([frames[:, :1], frames[:, :-1]])
    power = np.abs(fft.rfft(frames * np.hamming(200), 256)) ** 2
    edges, hertz = np.linspace(20, 4000, 25), fft.rfftfreq(256, 1 / 8000)
    bank = np.array([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(23)])
    expected = fft.dct(np.log(power @ bank.T), norm="ortho")[:, 1:13]
    found = compute_features(SAMPLES, replace(options, drop_c0=True))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_dither_has_the_stated_deviation_and_repeats():
    silence, options = np.zeros(80_000, np.float32), replace(PLAIN, dither=3)
    _, log_energy = compute_cepstra(silence, options)
    assert np.exp(log_energy).mean() / 199 == pytest.approx(9, rel=0.03)
    np.testing.assert_array_equal(log_energy, compute_cepstra(silence, options)[1])


@pytest.mark.parametrize(("window", "count"), [(2, 16_000), (3, 16_000), (2, 300)])
def test_deltas_filter_the_statics_with_end_frames_repeated(window, count):
    static = compute_features(SAMPLES[:count], PLAIN).astype(float)
    lags = range(-window, window + 1)
    norm = sum(lag**2 for lag in lags)

    def shifted(lag):
        return static[np.clip(np.arange(len(static)) + lag, 0, len(static) - 1)]

    first = sum(i * shifted(i) for i in lags) / norm
    second = sum(i * j * shifted(i + j) for i in lags for j in lags) / norm**2
    found = compute_features(SAMPLES[:count], replace(PLAIN, delta_order=2, delta_window=window))
    np.testing.assert_allclose(found, np.hstack([static, first, second]), atol=1e-4)


def test_cosine_deltas_are_a_dct_of_each_window():
    padded = np.pad(compute_features(SAMPLES, PLAIN).astype(float), ((3, 3), (0, 0)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 7, axis=0)
    expected = fft.dct(windows)[:, :, :5].mT.reshape(len(windows), -1) / 14
    options = replace(PLAIN, delta_type="cosine", delta_order=4, delta_window=3)
    np.testing.assert_allclose(compute_features(SAMPLES, options), expected, atol=1e-4)


def test_level_normalisation_removes_a_gain_and_keeps_the_spectral_shape():
    options = replace(PLAIN, pitch=True, delta_order=1, norm="level")
    found = compute_features(SAMPLES, options)
    np.testing.assert_allclose(compute_features(SAMPLES / 8, options), found, atol=1e-4)
    assert (found[:, 1:] == compute_features(SAMPLES, replace(options, norm="none"))[:, 1:]).all()


def test_rasta_is_the_band_pass_filter_and_removes_a_gain():
    padded = np.pad(compute_features(SAMPLES, PLAIN), ((2, 2), (0, 0)), "edge").astype(float)
    slopes = signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], 1, padded, axis=0)[4:]
    expected = signal.lfilter([1], [1, -0.98], slopes, axis=0)
    for gain in (1, 0.25):
        found = compute_features(SAMPLES * gain, replace(PLAIN, rasta=True))
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(("context", "share"), [(0, 0.6), (2, 0.12), (5, 0.75)])
def test_energy_vad_keeps_the_frames_that_win_the_vote(context, share):
    options = replace(PLAIN, delta_order=1, vad_frames_context=context)
    every = compute_features(SAMPLES, options)
    loud = every[:, 0] > 5 + 0.5 * every[:, 0].mean()
    kept = [loud[max(t - context, 0) : t + context + 1].mean() >= share for t in range(len(loud))]
    assert 0.4 < np.mean(kept) < 0.9
    options = replace(options, vad="energy", vad_proportion_threshold=share)
    np.testing.assert_array_equal(compute_features(SAMPLES, options), every[kept])


@pytest.mark.parametrize("count", [5, 30, 120])
@pytest.mark.parametrize("divide", [False, True])
@pytest.mark.parametrize("kind", ["recording", "centred", "trailing"])
def test_mean_and_variance_normalisation_match_a_loop(kind, divide, count):
    frames = np.random.default_rng(0).normal(1000, 0.5, (count, 3)).astype(np.float32)
    frames[:, 2] = 7
    expected = []
    for t in range(count):
        start = max(min(t - 20, count - 41), 0)
        trailing = frames[max(t - 41, 0) : max(t + 1, 10)]
        windows = {"recording": frames, "centred": frames[start : start + 41], "trailing": trailing}
        window = windows[kind].astype(float)
        deviation = np.maximum(window.std(axis=0), 1e-5) if divide else 1
        expected.append((frames[t] - window.mean(axis=0)) / deviation)
    options = FrontEnd(
        norm="recording" if kind == "recording" else "sliding",
        norm_vars=divide,
        center=kind == "centred",
        cmn_window=41,
        min_cmn_window=10,
    )
    np.testing.assert_allclose(normalize(frames.T.copy(), options), expected, atol=1e-5)


@given(count=st.integers(1, 700) | st.just(2500), window=st.integers(3, 320))
def test_warping_gives_the_quantile_of_the_exact_rank(count, window):
    noise = np.random.default_rng(count).normal(size=count)
    # Ordinary; many equal keys; many equal values; constant.
    tracks = np.array([noise, 500 + noise, noise.round(1), 0 * noise], np.float32)
    width = min(window, count)
    starts = np.clip(np.arange(count) - width // 2, 0, count - width)
    ranks = (tracks[:, starts[:, None] + np.arange(width)] < tracks[:, :, None]).sum(axis=2)
    expected = stats.norm.ppf((np.arange(width) + 0.5) / width)[ranks]
    np.testing.assert_allclose(warp(tracks, window), expected, atol=1e-6)


@pytest.fixture
def amr():
    try:
        vad.amr_library()
    except UserError:
        pytest.skip("libopencore-amrnb is not installed")


@pytest.mark.parametrize("rate", [8000, 16000])
def test_amr_vad_drops_a_pause_and_leaves_the_samples_alone(amr, rate):
    samples = scaled(bursts(seconds=6, rate=rate))
    samples[2 * rate : 4 * rate] = 0
    before, options = samples.copy(), FrontEnd(sample_frequency=rate, vad="amr")
    is_speech = vad.amr_vad(samples, options)
    assert is_speech[160:190].all()
    assert not is_speech[260:380].any()
    assert is_speech[405:420].all()
    assert len(compute_features(samples, options)) == is_speech.sum()
    np.testing.assert_array_equal(samples, before)


def test_amr_vad_agrees_with_the_frames_that_sox_encodes(amr, tmp_path):
    samples = bursts(seconds=4)
    samples[8000:20_000] = 0
    command = ["sox", save_audio(tmp_path / "a.wav", samples), "-C", "7", "-t", "amr-nb", "-"]
    if not shutil.which("sox") or (run := subprocess.run(command, capture_output=True)).returncode:
        pytest.skip("no sox with an AMR encoder")
    position, expected = 6, []
    while position < len(run.stdout):
        expected.append((frame_type := run.stdout[position] >> 3 & 15) == 7)
        position += {7: 32, 8: 6, 15: 1}[frame_type]
    assert 0.3 < np.mean(expected) < 0.9
    options = replace(PLAIN, frame_length=20, frame_shift=20)
    assert vad.amr_vad(scaled(samples), options).tolist() == expected


def test_a_missing_amr_library_is_named(monkeypatch):
    monkeypatch.setattr(vad, "AMR_LIBRARIES", ("libabsent.so.0",))
    vad.amr_library.cache_clear()
    with pytest.raises(UserError, match="apt install libopencore-amrnb0"):
        require_usable(FrontEnd(vad="amr"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"high_freq": 9000}, "below 8000 Hz"),
        ({"num_ceps": 30}, "cannot pass --num-mel-bins"),
        ({"num_ceps": 1.5}, "--num-ceps: expected"),
        ({"num_mel_bins": 400}, "hold no FFT bin"),
        ({"dither": float("nan")}, "--dither: expected"),
        ({"vad": "neural"}, "one of none, energy, amr"),
        ({"norm_vars": True}, "--norm-vars needs"),
        ({"delta_type": "cosine", "delta_order": 5}, "up to order 4"),
        ({"norm": "level", "drop_c0": True}, "no C0"),
        ({"norm": "level", "norm_vars": True}, "--norm-vars needs"),
    ],
)
def test_impossible_options_are_refused(changes, message):
    with pytest.raises(UserError, match=message):
        require_usable(FrontEnd(**changes))


def test_the_key_follows_the_options_and_not_their_spelling():
    assert front_end_key(FrontEnd(low_freq=300)) == front_end_key(FrontEnd(low_freq=300.0))
    assert front_end_key(FrontEnd(low_freq=300)) != front_end_key(FrontEnd(low_freq=301))
    assert front_end_key(FrontEnd(cmn_window=300)) == front_end_key(FrontEnd())
    sliding = FrontEnd(norm="sliding")
    assert front_end_key(replace(sliding, cmn_window=300)) != front_end_key(sliding)


@pytest.mark.parametrize(("name", "shape"), [("gft", (99, 36)), ("fishervoice", (198, 51))])
def test_the_papers_front_ends_have_the_papers_sizes(name, shape):
    options = read_front_end(ROOT / f"conf/mfcc-{name}.conf", vad="none")
    frames = compute_features(SAMPLES, options)
    assert frames.shape == shape
    np.testing.assert_allclose(frames.mean(axis=0), 0, atol=0.01)
    np.testing.assert_allclose(frames.std(axis=0), 1, atol=0.01)
