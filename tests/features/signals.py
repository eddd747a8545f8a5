"""Small recordings and data directories for the front end's tests."""

import numpy as np
import soundfile

from spkv.io.archive import open_archive
from tests.support import write_list

RATE = 8000


def bursts(seed=0, seconds=2.0, rate=RATE):
    """16-bit bursts of a noisy buzz, with quiet gaps between them and a small offset."""
    rng, time = np.random.default_rng(seed), np.arange(int(seconds * rate)) / rate
    buzz = sum(np.sin(2 * np.pi * k * (110 + seed) * time) / k for k in range(1, 25))
    loud = np.sin(2 * np.pi * 1.3 * time) > -0.3
    signal = loud * (3000 * buzz + rng.normal(0, 500, len(time))) + rng.normal(9, 8, len(time))
    return signal.astype(np.int16)


def scaled(samples):
    return (samples / 32768).astype(np.float32)


def save_audio(path, samples, rate=RATE, **options):
    soundfile.write(path, samples, rate, **options)
    return path


def save_data(folder, entries):
    write_list(folder / "wav.scp", entries.items())
    return folder


def load_features(path):
    archive = open_archive(path)
    return dict(zip(archive.ids, archive.read(), strict=True))
