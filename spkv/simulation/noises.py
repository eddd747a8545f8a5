"""Background noises, at no particular level. The channel gives each its colour."""

from collections.abc import Callable, Sequence

import numpy as np
import soxr

from spkv.base.arrays import Array
from spkv.simulation.filters import rms, smooth_response
from spkv.simulation.seeding import generator_for
from spkv.simulation.voices import SAMPLE_RATE, Voice, speak

Rng = np.random.Generator
Noise = Callable[[int, int, Rng], Array]  # (length, sample rate, rng) -> float32 samples


def steady(length: int, rate: int, rng: Rng) -> Array:
    """Fans and line hiss. Uniform samples are cheap, and Gaussian once filtered."""
    return rng.random(length, np.float32) - np.float32(0.5)


def surging(length: int, rate: int, rng: Rng) -> Array:
    """Traffic, wind and waves: a level that drifts over seconds."""
    hops, period = _hops(length, rate), rng.uniform(30, 300)
    knots = rng.normal(0, rng.uniform(3, 9), int(hops / period) + 2)
    level_db = np.interp(np.arange(hops) / period, np.arange(len(knots)), knots)
    return _modulate(steady(length, rate, rng), 10 ** (level_db / 20))


def clatter(length: int, rate: int, rng: Rng) -> Array:
    """Knocks, typing and dishes: bursts at random times that die away, over a faint hiss."""
    hops = _hops(length, rate)
    strikes = (rng.random(hops) < rng.uniform(0.005, 0.06)) * rng.lognormal(0, 0.7, hops)
    decay = np.exp(-np.arange(60) / rng.uniform(1, 15))
    return _modulate(steady(length, rate, rng), 0.03 + np.convolve(strikes, decay)[:hops])


def hum(length: int, rate: int, rng: Rng) -> Array:
    """Mains and motors: one random cycle, repeated, over a faint hiss."""
    hertz = rng.choice([50, 60, rng.uniform(25, 250)])
    cycle = steady(round(rate / hertz), rate, rng)
    return np.resize(cycle, length) + np.float32(0.2) * steady(length, rate, rng)


def tunes(length: int, rate: int, rng: Rng) -> Array:
    """Music and ringing: two lines of fading notes, each with its own waveform."""
    beat = round(rng.uniform(0.15, 0.6) * rate)
    fade = np.exp(np.linspace(0, -rng.uniform(1, 4), beat, dtype=np.float32))
    notes = np.zeros((length // beat + 1, beat), np.float32)
    for lowest in (110, 330):
        cycle = np.fft.irfft([0, *rng.standard_normal(5) / np.arange(1, 6)], 1024).astype("f4")
        steps = np.rint(lowest * 2 ** (np.arange(8) / 7) * 1024 / rate).astype(np.int32)
        scale = cycle[np.outer(steps, np.arange(beat, dtype=np.int32)) & 1023]  # (notes, beat)
        notes += scale[rng.integers(len(scale), size=len(notes))]
    return (notes * fade).ravel()[:length]


SYNTHETIC: dict[str, Noise] = {n.__name__: n for n in (steady, surging, clatter, hum, tunes)}


def colour(hertz: Array, rng: Rng) -> Array:
    """A response that makes white noise anything up to brown, with peaks and dips."""
    return (1 + hertz / 100) ** -rng.uniform(0, 1) * smooth_response(hertz, 4, rng)


def babble(talkers: Sequence[Array], length: int, rng: Rng) -> Array:
    """Three to seven people talking at once."""
    chosen = (talkers[index] for index in rng.integers(len(talkers), size=rng.integers(3, 8)))
    return np.sum([excerpt(talker, length, rng) / rms(talker) for talker in chosen], axis=0)


def excerpt(samples: Array, length: int, rng: Rng) -> Array:
    """From a random place, going round as often as needed."""
    start = rng.integers(len(samples))
    tail = samples[start : start + length]
    return np.concatenate([tail, np.resize(samples[:length], length - len(tail))])


def choose_talkers(readers: Sequence[Callable[[], Array]], seed: int) -> list[Array]:
    """The openings of a few dozen recordings: enough for babble, and small enough to hold."""
    chosen = generator_for(seed, "babble").permutation(len(readers))[:32]
    return [np.trim_zeros(readers[index](), "f")[: 1 << 19].copy() for index in chosen]


def synthetic_talkers(rate: int, seed: int) -> list[Array]:
    rng = generator_for(seed, "babble")
    voices = [Voice.draw(gender, rng) for gender in "mf" * 5]
    return [soxr.resample(speak(voice, 12, rng), SAMPLE_RATE, rate) for voice in voices]


def _hops(length: int, rate: int) -> int:
    """Levels change every 10 ms."""
    return length * 100 // rate + 1


def _modulate(samples: Array, gains: Array) -> Array:
    samples *= np.repeat(gains.astype(np.float32), len(samples) // len(gains) + 1)[: len(samples)]
    return samples
