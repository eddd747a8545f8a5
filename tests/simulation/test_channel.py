from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from spkv.simulation import noises
from spkv.simulation.channel import LINES, NOISE_KINDS, ChannelSettings, Simulator, distort
from spkv.simulation.codecs import CODECS, to_pcm, transcode
from spkv.simulation.filters import convolve, response_hertz, rms, room_taps, smooth_response
from spkv.simulation.seeding import generator_for
from spkv.simulation.voices import Voice, speak

PLAIN = ChannelSettings(
    microphone_db=0,
    variation_db=0,
    reverb_prob=0,
    noise_prob=0,
    distortion_prob=0,
    codec_prob=0,
    hiss_snr=(100, 100),
)
SPEECH = speak(Voice.draw("f", generator_for(0)), 5, generator_for(1))
WHITE = generator_for(2).standard_normal(80_000, np.float32)
TALKERS = noises.synthetic_talkers(8000, 0)


def transmit(samples, channel="wideband-1", draw=0, rooms=(), **changes):
    simulator = Simulator(replace(PLAIN, **changes), TALKERS, [lambda: WHITE[:999]], rooms)
    return simulator.transmit(samples, channel, generator_for(draw)).astype(float)


def snr_db(reference, noisy):
    """Of the part of `noisy` that is a multiple of `reference`, against the rest."""
    explained = reference * (reference @ noisy) / (reference @ reference)
    return 20 * np.log10(rms(explained) / rms(noisy - explained))


def spectrum_db(samples):
    """At multiples of 50 Hz, relative to the middle of the band."""
    decibels = 10 * np.log10(welch(samples, nperseg=160)[1])
    return decibels - decibels[10:60].mean()


@given(st.integers(1, 150_000), st.integers(1, 3000), st.floats(0, 1), st.booleans())
def test_convolution_equals_the_direct_sum(length, num_taps, delay_share, whole):
    rng = np.random.default_rng(length)
    samples, taps = rng.standard_normal(length, "f4"), rng.standard_normal(num_taps, "f4")
    delay = int(delay_share * (num_taps - 1))
    expected = np.convolve(samples.astype(float), taps)[delay:]
    found = convolve(samples, taps, delay, len(expected) if whole else None)
    assert len(found) == (len(expected) if whole else length)
    np.testing.assert_allclose(found, expected[: len(found)], atol=1e-5 * (1 + num_taps**0.5))


def test_a_room_has_the_reverberation_time_and_direct_ratio_asked_for():
    taps = room_taps(0.5, 6.0, 8000, generator_for(0)).astype(float)
    assert -10 * np.log10(taps[1:] @ taps[1:]) == pytest.approx(6.0, abs=0.01)
    remaining_db = 10 * np.log10(np.cumsum(taps[::-1] ** 2)[::-1])  # Schroeder's integral
    assert remaining_db[200] - remaining_db[200 + 2000] == pytest.approx(30, abs=2)


def test_microphones_deviate_by_the_spread_asked_for():
    hertz, rng = response_hertz(8000), generator_for(0)
    curves = 20 * np.log10([smooth_response(hertz, 3.0, rng) for _ in range(500)])
    assert rms(curves.ravel()) == pytest.approx(3.0, rel=0.1)


@pytest.mark.parametrize("line", ["landline", "cordless"])
def test_a_telephone_line_passes_only_its_band(line):
    spectrum = spectrum_db(transmit(WHITE, f"{line}-1"))
    assert np.abs(spectrum[12:54]).max() < 1.5
    assert spectrum[1] < -15
    assert spectrum[79] < -12


def test_recordings_of_one_class_are_more_alike_than_those_of_two():
    spectra = np.array(
        [
            spectrum_db(
                transmit(WHITE, f"wideband-{n}", 9 * n + k, microphone_db=4, variation_db=2)
            )
            for n in range(1, 7)
            for k in range(6)
        ]
    ).reshape(6, 6, -1)[..., 5:]
    assert 1.0 < spectra.std(axis=1).mean() < 0.8 * spectra.mean(axis=1).std(axis=0).mean()


@pytest.mark.parametrize("kind", [*NOISE_KINDS, "recorded"])
def test_each_noise_is_added_at_the_ratio_asked_for(kind):
    noisy = transmit(SPEECH, noise_prob=1, noise_kinds=(kind,), snr=(12, 12))
    assert snr_db(transmit(SPEECH), noisy) == pytest.approx(12, abs=0.5)


def test_each_model_of_microphone_has_its_own_level_of_hiss():
    def hiss_snr(channel, draw):
        clean = transmit(SPEECH, channel, draw)
        return snr_db(clean, transmit(SPEECH, channel, draw, hiss_snr=(15, 35)))

    levels = np.array([[hiss_snr(f"mobile-{n}", draw) for draw in (0, 1)] for n in range(1, 7)])
    np.testing.assert_allclose(levels[:, 0], levels[:, 1], atol=0.2)
    assert 15 < levels.min() < levels.max() - 5 < 30


def test_noise_lasts_through_a_long_recording():
    long = np.tile(SPEECH, 30)
    noisy = transmit(long, noise_prob=1, noise_kinds=("steady",), snr=(12, 12))
    assert snr_db(transmit(long)[-40_000:], noisy[-40_000:]) == pytest.approx(12, abs=0.5)


@pytest.mark.parametrize("kind", ["surging", "clatter", "tunes"])
def test_unsteady_noises_change_their_level(kind):
    def spread(noise):
        return np.std(10 * np.log10(noise(160_000, 8000, generator_for(0)).reshape(-1, 400).var(1)))

    assert spread(noises.SYNTHETIC[kind]) > 5 * spread(noises.steady)


def test_a_measured_room_adds_its_echo_and_no_delay():
    room = np.zeros(900, np.float32)
    room[[300, 800]] = 1.0, 0.5
    echoed = SPEECH + 0.5 * np.pad(SPEECH, (500, 0))[:-500]
    assert snr_db(transmit(echoed), transmit(SPEECH, rooms=[lambda: room], reverb_prob=1)) > 35


@pytest.mark.parametrize("draw", range(8))
def test_distortion_lowers_the_peaks(draw):
    signal = SPEECH / rms(SPEECH)
    before = np.abs(signal).max()
    distort(signal, generator_for(draw))
    assert np.abs(signal).max() / rms(signal) < 0.99 * before


@pytest.mark.parametrize("codec", [name for name in CODECS if name != "none"])
def test_a_codec_changes_speech_but_keeps_its_length_and_timing(codec):
    pcm = to_pcm(SPEECH[:-1])
    coded = transcode(pcm, codec)
    assert len(coded) == len(pcm)
    assert 3 < snr_db(pcm.astype(float), coded.astype(float)) < 45


@given(st.integers(1, 700), st.integers(0, 1000), st.sampled_from(list(LINES)), st.booleans())
def test_short_or_silent_input_gives_output_of_its_length(length, draw, line, silent):
    everything = {"reverb_prob": 1, "noise_prob": 1, "distortion_prob": 1, "codec_prob": 1}
    samples = WHITE[:length] * (not silent)
    with np.errstate(divide="raise", invalid="raise"):
        assert len(transmit(samples, f"{line}-1", draw, **everything)) == length
