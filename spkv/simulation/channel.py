"""A simulated channel: room, background noise, microphone, pass band, distortion, hiss, codec.

A class of channels, such as `mobile-2`, is a kind of line with one model of microphone, which has
its own response, way of distorting and level of hiss. All else is drawn afresh for each recording.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spkv.base.arrays import Array
from spkv.simulation import noises
from spkv.simulation.codecs import to_pcm, transcode
from spkv.simulation.filters import (
    convolve,
    pass_band,
    response_hertz,
    rms,
    room_taps,
    smooth_response,
    taps_of,
)
from spkv.simulation.noises import Rng
from spkv.simulation.seeding import generator_for

Range = tuple[float, float]
Sounds = Sequence[Callable[[], Array]]  # each reads one of the user's recordings

NOISE_SECONDS = 60  # in a longer recording the noise repeats
LEVEL_DB = (-30, -22)  # RMS, relative to full scale


@dataclass(frozen=True)
class Line:
    low: Range  # Hz, the edges of the pass band
    high: Range | None
    codecs: tuple[str, ...]


LINES = {
    "landline": Line((180, 320), (3300, 3700), ("mu-law", "a-law")),
    "cordless": Line((220, 420), (3000, 3500), ("oki-adpcm", "ms-adpcm")),
    "mobile": Line((100, 250), (3300, 3800), ("gsm",)),
    "wideband": Line((30, 100), None, ("none",)),
}
NOISE_KINDS = (*noises.SYNTHETIC, "babble")


@dataclass(frozen=True)
class ChannelSettings:
    """The options of `simulate-channel`, which explains them."""

    sample_frequency: int = 8000
    lines: tuple[str, ...] = tuple(LINES)
    microphones: int = 3
    microphone_db: float = 4.0
    variation_db: float = 2.0
    reverb_prob: float = 0.5
    rt60: Range = (0.1, 0.6)
    direct_db: Range = (3.0, 18.0)
    noise_prob: float = 0.9
    noise_kinds: tuple[str, ...] = NOISE_KINDS
    snr: Range = (8.0, 30.0)
    distortion_prob: float = 0.3
    hiss_snr: Range = (25.0, 50.0)
    codec_prob: float = 0.5
    codecs: tuple[str, ...] | None = None
    seed: int = 0

    @property
    def classes(self) -> list[str]:
        return [f"{line}-{n + 1}" for line in self.lines for n in range(self.microphones)]


@dataclass(frozen=True)
class Simulator:
    settings: ChannelSettings
    talkers: Sequence[Array] = ()  # for babble
    recorded_noises: Sounds = ()
    impulse_responses: Sounds = ()

    def transmit(self, samples: Array, channel: str, rng: Rng) -> Array:
        """Float32 samples through one channel of a class, as 16-bit samples, not delayed."""
        settings, line = self.settings, LINES[channel.rpartition("-")[0]]
        rate = settings.sample_frequency
        # A stream for each effect, so that changing one option leaves the others' draws alone.
        for_device, for_room, for_noise, for_level, for_codec = rng.spawn(5)
        model = generator_for(settings.seed, "microphone", channel)
        hiss_snr = model.uniform(*settings.hiss_snr) + for_level.normal(0, settings.variation_db)
        device = self._device_response(line, model, for_device)
        taps = taps_of(device)
        delay = len(taps) // 2
        if for_room.random() < settings.reverb_prob:
            room = self._room(for_room)
            delay += int(np.abs(room).argmax())
            taps = convolve(room, taps, length=len(room) + len(taps) - 1)
        signal = convolve(samples, taps, delay)
        if for_noise.random() < settings.noise_prob:
            self._add_noise(signal, device, for_noise)
        _set_rms(signal, 1)
        if for_level.random() < settings.distortion_prob:
            distort(signal, model)
        hiss = noises.steady(min(len(signal), NOISE_SECONDS * rate), rate, for_level)
        _mix(signal, hiss, hiss_snr)
        _set_rms(signal, 10 ** (for_level.uniform(*LEVEL_DB) / 20))
        coded = for_codec.random() < settings.codec_prob
        codec = str(for_codec.choice(settings.codecs or line.codecs)) if coded else "none"
        signal = to_pcm(signal)  # frees the floats, which may be hours long
        return transcode(signal, codec)

    def _device_response(self, line: Line, model: Rng, rng: Rng) -> Array:
        settings = self.settings
        hertz = response_hertz(settings.sample_frequency)
        high = rng.uniform(*line.high) if line.high else np.inf
        return (
            pass_band(hertz, rng.uniform(*line.low), high)
            * smooth_response(hertz, settings.microphone_db, model)
            * smooth_response(hertz, settings.variation_db, rng)
        )

    def _room(self, rng: Rng) -> Array:
        if self.impulse_responses:
            return _draw(self.impulse_responses, rng)
        rt60, direct_db = rng.uniform(*self.settings.rt60), rng.uniform(*self.settings.direct_db)
        return room_taps(rt60, direct_db, self.settings.sample_frequency, rng)

    def _add_noise(self, signal: Array, device: Array, rng: Rng) -> None:
        """The noise passes through the same microphone, and the SNR is measured after it."""
        rate = self.settings.sample_frequency
        length = min(len(signal), NOISE_SECONDS * rate)
        snr, kind = rng.uniform(*self.settings.snr), rng.choice(self.settings.noise_kinds)
        if kind == "recorded":
            source = noises.excerpt(_draw(self.recorded_noises, rng), length, rng)
        elif kind == "babble":
            source = noises.babble(self.talkers, length, rng)
        else:
            source = noises.SYNTHETIC[kind](length, rate, rng)
            device = device * noises.colour(response_hertz(rate), rng)
        taps = taps_of(device)
        _mix(signal, convolve(source, taps, len(taps) // 2), snr)


def distort(signal: Array, rng: Rng) -> None:
    """Clip, saturate or compress a signal of unit RMS, in place."""
    kind, ceiling = rng.integers(3), rng.uniform(2, 6)
    if kind == 0:
        np.clip(signal, -ceiling, ceiling, out=signal)
    elif kind == 1:
        np.tanh(np.divide(signal, ceiling, out=signal), out=signal)
    else:
        _compress(signal, ratio=rng.uniform(1.2, 2.5))


def _compress(signal: Array, ratio: float, hop: int = 64) -> None:
    """Automatic gain control: levels above -20 dB move closer together by `ratio`."""
    hops = signal[: len(signal) // hop * hop].reshape(-1, hop)
    if len(hops):
        powers = np.einsum("ij,ij->i", hops, hops) / hop
        window = np.hanning(15)
        smoothed = np.convolve(powers, window / window.sum())[7:-7]
        gains = (smoothed + 0.01) ** ((1 / ratio - 1) / 2)
        hops *= gains[:, None].astype(np.float32)
        signal[hops.size :] *= gains[-1]


def _mix(signal: Array, noise: Array, snr: float) -> None:
    """Add the noise in place, as many times over as it takes."""
    _set_rms(noise, rms(signal) * 10 ** (-snr / 20))
    for start in range(0, len(signal), len(noise)):
        signal[start : start + len(noise)] += noise[: len(signal) - start]


def _draw(sounds: Sounds, rng: Rng) -> Array:
    return sounds[int(rng.integers(len(sounds)))]()


def _set_rms(signal: Array, level: float) -> None:
    """In place. Silence stays silent."""
    if (present := rms(signal)) > 0:
        signal *= level / present
