"""Synthetic voices: glottal pulses and noise, filtered frame by frame through moving formants.

A voice is a point in a space of traits. People are spread widely in it and a person's sittings
narrowly, so the voices can be told apart, but not perfectly. What they say is no language.
"""

from dataclasses import dataclass

import numpy as np

from spkv.base.arrays import Array

SAMPLE_RATE = 8000
HOP = 128  # samples; frames are two hops long
SITTING_SPREAD = 0.2  # of a person's traits between sittings, relative to that between people

# Four formants in Hz for a male vocal tract, level in dB, voiced share, mean length in seconds.
_PHONES = np.array(
    [
        [280, 2250, 2950, 3500, -2, 1.0, 0.12],  # vowels, from close front to close back
        [400, 1950, 2550, 3450, -1, 1.0, 0.09],
        [540, 1800, 2500, 3450, 0, 1.0, 0.11],
        [670, 1650, 2400, 3400, 0, 1.0, 0.14],
        [500, 1450, 2450, 3400, -2, 1.0, 0.07],
        [480, 1350, 1700, 3300, -1, 1.0, 0.12],
        [730, 1100, 2450, 3400, 0, 1.0, 0.14],
        [560, 850, 2400, 3300, 0, 1.0, 0.13],
        [440, 1050, 2250, 3300, -1, 1.0, 0.09],
        [310, 880, 2250, 3300, -2, 1.0, 0.12],
        [250, 1100, 2150, 3300, -8, 1.0, 0.07],  # nasals and a lateral
        [260, 1550, 2600, 3400, -8, 1.0, 0.07],
        [360, 1150, 2700, 3400, -5, 1.0, 0.06],
        [300, 1500, 2600, 3600, -12, 0.5, 0.07],  # fricatives
        [1400, 2600, 3200, 3700, -13, 0.0, 0.10],
        [1200, 2100, 2600, 3200, -11, 0.0, 0.10],
        [500, 1500, 2500, 3500, -70, 0.0, 0.22],  # the pause between words
    ]
)
_NUM_VOWELS, _PAUSE = 10, len(_PHONES) - 1
_BANDWIDTHS = np.array([80, 100, 140, 200])
_HERTZ = np.fft.rfftfreq(2 * HOP, 1 / SAMPLE_RATE).astype(np.float32)
_RIPPLES = np.cos(np.outer(np.arange(2, 10), np.linspace(0, np.pi, HOP + 1)))  # (8, bins)
_WINDOW = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP)).astype(np.float32)


@dataclass(frozen=True)
class Voice:
    """Traits, each in standard deviations from the gender's average."""

    gender: str
    manner: Array  # (5,) pitch, vocal-tract length, spectral tilt, breathiness, tempo
    resonances: Array  # (2, 4) each formant's frequency and bandwidth, in all phones
    accent: Array  # (phones, 4) each formant's frequency in each phone
    timbre: Array  # (8,) ripples on the spectrum

    @classmethod
    def draw(cls, gender: str, rng: np.random.Generator) -> "Voice":
        shapes = [(5,), (2, 4), (len(_PHONES), 4), (len(_RIPPLES),)]
        return cls(gender, *(rng.standard_normal(shape) for shape in shapes))

    def at_sitting(self, rng: np.random.Generator) -> "Voice":
        traits = (self.manner, self.resonances, self.accent, self.timbre)
        return Voice(self.gender, *(rng.normal(trait, SITTING_SPREAD) for trait in traits))


def speak(voice: Voice, seconds: float, rng: np.random.Generator) -> Array:
    """Random words in this voice: float32 samples at `SAMPLE_RATE`, peaking at 0.5."""
    pitch, tract, tilt, breathiness, tempo = voice.manner
    female = voice.gender == "f"
    num_samples = round(seconds * SAMPLE_RATE)
    num_frames = num_samples // HOP + 2
    phones = _choose_phones(num_frames, np.exp(0.1 * tempo), rng)

    shifts = 0.04 * tract + 0.03 * voice.resonances[0] + 0.04 * voice.accent
    targets = _PHONES[:, :4] * (1.15 if female else 1.0) * np.exp(shifts)
    formants = _glide(targets[phones]) * np.exp(0.04 * _wander((num_frames, 4), 6, rng))
    bandwidths = _BANDWIDTHS * np.exp(0.2 * voice.resonances[1])
    colour_db = (1.2 * tilt - 3) * np.log2(1 + _HERTZ / 400) + 0.8 * voice.timbre @ _RIPPLES
    envelopes = _resonate(formants, bandwidths) * _amplitude(colour_db)
    level_db = _glide(_PHONES[phones, 4:5]) + 2.5 * _wander((num_frames, 1), 12, rng)
    envelopes *= _amplitude(level_db) / np.linalg.norm(envelopes, axis=1, keepdims=True)

    melody = np.exp(0.13 * pitch + 0.1 * _wander((num_frames + 1, 1), 15, rng)[:, 0])
    pulses = _frames(_pulse_train((205 if female else 115) * melody))
    noise = _frames(rng.standard_normal((num_frames + 1) * HOP, np.float32))
    voiced = (_glide(_PHONES[phones, 5:6]) * (1 - 0.12 * np.exp(0.4 * breathiness))).astype("f4")
    spectra = np.fft.rfft((voiced * pulses + (1 - voiced) * noise) * _WINDOW)
    frames = np.fft.irfft(spectra * envelopes) * _WINDOW
    samples = (frames[1:, :HOP] + frames[:-1, HOP:]).ravel()[:num_samples]
    samples *= 0.5 / np.abs(samples).max()
    return samples + np.float32(1e-4) * rng.standard_normal(num_samples, np.float32)


def _choose_phones(num_frames: int, slowness: float, rng: np.random.Generator) -> Array:
    """The phone in each frame: consonant and vowel by turns, with a pause after some syllables."""
    count = num_frames // 2 + 1  # syllables; each takes two frames or more
    # Each recording favours its own vowels, as a topic favours its own words.
    vowels = rng.choice(_NUM_VOWELS, count, p=rng.dirichlet(np.full(_NUM_VOWELS, 4.0)))
    phones = np.column_stack([rng.integers(_NUM_VOWELS, _PAUSE, count), vowels, [_PAUSE] * count])
    seconds = _PHONES[phones, 6] * slowness * rng.lognormal(0, 0.25, phones.shape)
    lengths = np.ceil(seconds * SAMPLE_RATE / HOP).astype(int)
    lengths[:, 2] *= rng.random(count) < 0.25
    return np.repeat(phones.ravel(), lengths.ravel())[:num_frames]


def _glide(targets: Array) -> Array:
    """Smooth (frames, columns) over time, as articulators do."""
    padded = np.pad(targets, ((1, 1), (0, 0)), "edge")
    return (padded[:-2] + padded[1:-1] + padded[2:]) / 3


def _wander(shape: tuple[int, int], period: int, rng: np.random.Generator) -> Array:
    """Columns that move between new standard normal values every `period` frames."""
    knots = rng.standard_normal((shape[0] // period + 2, shape[1]))
    knot, step = np.divmod(np.arange(shape[0]), period)
    return knots[knot] + (knots[knot + 1] - knots[knot]) * (step / period)[:, None]


def _resonate(formants: Array, bandwidths: Array) -> Array:
    """The gain (frames, bins) of parallel resonators at `formants` (frames, 4)."""
    gain = np.zeros((len(formants), len(_HERTZ)), np.float32)
    for centre, width in zip(formants.T.astype("f4"), bandwidths.astype("f4"), strict=True):
        gain += 1 / (1 + ((_HERTZ - centre[:, None]) / width) ** 2)
    return gain


def _pulse_train(pitch: Array) -> Array:
    """Impulses of unit power; `pitch` gives their frequency in Hz for each hop."""
    cycles_per_sample = np.repeat(pitch / SAMPLE_RATE, HOP)
    starts_cycle = np.diff(np.cumsum(cycles_per_sample).astype(int), prepend=0)
    return (starts_cycle / np.sqrt(cycles_per_sample)).astype(np.float32)


def _frames(samples: Array) -> Array:
    return np.lib.stride_tricks.sliding_window_view(samples, 2 * HOP)[::HOP]


def _amplitude(decibels: Array) -> Array:
    return (10 ** (decibels / 20)).astype(np.float32)
