"""From audio, in files or in memory, to features."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from spkv.api.recordings import Recordings
from spkv.api.workers import working
from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted, suggestion
from spkv.base.parallel import parallel_map
from spkv.features.options import FrontEnd
from spkv.io.front_end import front_end_key, front_end_notes, front_end_of, read_front_end
from spkv.io.header import is_hdf5, read_header
from spkv.io.wav_scp import parse_source

Sound = str | os.PathLike[str] | tuple[Array, int]


def compute_features(
    audio: Mapping[str, Sound], config: str | os.PathLike[str] | None = None, **options: Any
) -> Recordings:
    """What `spkv extract-feats` gives for each id's audio: a file, or (samples, rate).

    `config` is a configuration file, or an archive of features whose front end is to be used.
    `options` are the stage's, with underscores, and win over `config`.
    """
    from spkv.features import front_end as features  # loads the compiler

    front_end = _front_end(config, options)
    features.require_usable(front_end)
    if not isinstance(audio, Mapping) or not audio:
        raise UserError("expected a dictionary of ids and audio, such as {'a': 'a.wav'}")

    def extract(name: str) -> Array:
        try:
            samples = _samples(audio[name], front_end.sample_frequency)
            return features.compute_features(samples, front_end)
        except UserError as error:
            raise UserError(f"{quoted(name)}: {error}") from None

    with working():
        frames = list(parallel_map(extract, audio))
    key, notes = front_end_key(front_end), front_end_notes(front_end)
    return Recordings.of_batches("features", key, list(audio), [frames], **notes)


def _front_end(config: str | os.PathLike[str] | None, options: dict[str, Any]) -> FrontEnd:
    known = asdict(FrontEnd())
    if unknown := [name for name in options if name not in known]:
        raise UserError(f"unknown option {unknown[0]}{suggestion(unknown[0], known)}")
    if config and is_hdf5(Path(config)):
        return FrontEnd(**asdict(front_end_of(read_header(Path(config)))) | options)
    return read_front_end(*([Path(config)] if config else []), **options)


def _samples(sound: Sound, rate: int) -> Array:
    if not isinstance(sound, tuple):
        from spkv.io.audio import read_audio

        return read_audio(parse_source(os.fspath(sound)), rate).samples
    samples, given_rate = np.asarray(sound[0]), sound[1]
    if samples.dtype.kind == "i" and samples.itemsize in (2, 4):
        samples = samples / -np.iinfo(samples.dtype).min
    if given_rate < rate:
        raise UserError(f"sampled at {given_rate} Hz, below the {rate} Hz needed")
    if given_rate > rate and samples.ndim == 1:
        import soxr

        return soxr.resample(samples.astype(np.float32), given_rate, rate)
    return samples
