"""From samples to frames: cepstra, RASTA, pitch, deltas, voice activity, normalisation."""

from dataclasses import replace

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.features.cepstra import compute_cepstra
from spkv.features.dynamics import add_deltas, apply_rasta
from spkv.features.filters import filter_bank
from spkv.features.normalization import normalize
from spkv.features.options import FrontEnd
from spkv.features.pitch import compute_pitch
from spkv.features.vad import amr_library, amr_vad, energy_vad

# Floating-point files may pass full scale, but not by as much as unscaled integers do.
LARGEST_SAMPLE = 100


def compute_features(samples: Array, options: FrontEnd) -> Array:
    """(T, D) float32 frames of speech from one channel at the front end's rate, full scale 1.

    Raises UserError, with the reason alone, for a recording that gives no frames.
    """
    samples = np.ascontiguousarray(samples, np.float32)
    _require_signal(samples, options)
    tracks, log_energy = compute_cepstra(samples, options)
    kept = _speech_frames(samples, log_energy, options)
    if options.rasta:
        apply_rasta(tracks, options.rasta_pole)
    if options.pitch:
        tracks = np.concatenate([tracks, compute_pitch(samples, options)])
    del samples  # hours of audio need the room
    tracks = add_deltas(tracks, options, kept)
    return normalize(tracks, options)


def require_usable(options: FrontEnd) -> None:
    """Refuse, before any audio is read, options that would fail on every recording."""
    filter_bank(options)
    if options.vad == "amr":
        amr_library()


def load_kernels(options: FrontEnd) -> None:
    """Before forking, so that each worker does not load or compile its own."""
    ramp = np.linspace(0, 1, options.frame_size + 8 * options.shift_size)
    compute_features(ramp, replace(options, vad="none"))


def _require_signal(samples: Array, options: FrontEnd) -> None:
    if samples.ndim != 1:
        raise UserError(f"expected one channel of samples, found an array of shape {samples.shape}")
    if not options.num_frames(len(samples)):
        raise UserError(f"shorter than one frame ({len(samples)} of {options.frame_size} samples)")
    lowest, highest = samples.min(), samples.max()
    if not np.isfinite(peak := max(abs(lowest), abs(highest))):
        raise UserError("holds NaN or infinity")
    if lowest == highest:
        raise UserError("all zeros" if highest == 0 else "every sample has the same value")
    if peak > LARGEST_SAMPLE:
        raise UserError(f"samples reach {peak:g} where full scale is 1; scale them down")


def _speech_frames(samples: Array, log_energy: Array, options: FrontEnd) -> Array:
    if options.vad == "none":
        return np.arange(len(log_energy))
    by_energy = options.vad == "energy"
    is_speech = energy_vad(log_energy, options) if by_energy else amr_vad(samples, options)
    if not is_speech.any():
        raise UserError(f"no speech in {len(log_energy)} frames, by --vad={options.vad}")
    return np.flatnonzero(is_speech)
