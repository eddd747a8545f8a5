"""Reading one channel of audio, at a given rate, from any source that wav.scp can name."""

import io
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.io.audio_headers import cut_short, inspect_container
from spkv.io.wav_scp import AudioSource

LONGEST_HOURS = 24
LONGEST_OVERSHOOT = 0.5  # seconds by which a segment may pass the end, as in Kaldi
BLOCK_SAMPLES = 1 << 20


class Audio(NamedTuple):
    samples: Array  # float32, full scale 1
    rate: int
    stored_rate: int  # before resampling


def read_audio(
    source: AudioSource, rate: int | None = None, *, allow_commands: bool = False
) -> Audio:
    """Decode `source`, resampled down to `rate` if one is given. Errors name the file."""
    name = quoted(source.location) if source.is_command else source.location
    try:
        if source.is_command and not allow_commands:
            raise UserError("is a shell command; if you trust it, run it with --allow-commands")
        with _open_sound(source) as (sound, promised):
            samples = _read_samples(sound, source, rate or sound.samplerate, promised)
            return Audio(samples, rate or sound.samplerate, sound.samplerate)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    except soundfile.LibsndfileError as error:
        raise UserError(f"{name}: cut short or damaged ({error.error_string})") from None
    except OSError as error:
        missing = isinstance(error, FileNotFoundError) and not Path(name).is_absolute()
        hint = " (relative paths start from the working directory)" if missing else ""
        raise UserError(f"{name}: {error.strerror}{hint}") from None


@contextmanager
def _open_sound(source: AudioSource) -> Iterator[tuple[soundfile.SoundFile, bool]]:
    """Yield the decoder, and whether its length is a promise that reading must keep."""
    with _open_bytes(source) as stored:
        stream, container = stored, inspect_container(stored)
        if container.is_shorten:
            stream = io.BytesIO(_expand_shorten(stored.read()))
        elif container.mended:
            stream = io.BytesIO(container.mended)
        try:
            # Given a descriptor, libsndfile reads without Python's lock. It closes its copy.
            sound = soundfile.SoundFile(
                stream if isinstance(stream, io.BytesIO) else os.dup(stream.fileno())
            )
        except soundfile.LibsndfileError as error:
            raise _unreadable(source, error) from None
        with sound:
            if container.frames is not None and sound.frames < container.frames:
                raise cut_short(container.frames, sound.frames, "samples")
            yield sound, container.length_is_exact


def _open_bytes(source: AudioSource) -> BinaryIO:
    if source.is_command:
        return io.BytesIO(_command_output(source.location, str(source.stamp()[5:])))
    path = Path(source.location)
    if not S_ISREG(path.stat().st_mode):
        raise UserError("not an ordinary file")
    return path.open("rb", buffering=0)


# The segments of one recording follow each other, so they share one run of its decoder.
@lru_cache(maxsize=2)
def _command_output(command: str, _files_stamp: str) -> bytes:
    shell = ["bash", "-o", "pipefail", "-c", command]
    result = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        complaint = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"exited with status {result.returncode}: {quoted(complaint)}")
    return result.stdout


@lru_cache(maxsize=2)
def _expand_shorten(sphere: bytes) -> bytes:
    try:
        import desphere
    except ImportError:
        raise UserError("shorten SPHERE needs an extra: pip install 'spkv[shorten]'") from None
    try:
        return desphere.transcode_bytes(sphere)
    except (desphere.DesphereError, ArithmeticError, LookupError, ValueError) as error:
        raise UserError(f"cut short or damaged ({quoted(str(error))})") from None


def _unreadable(source: AudioSource, error: soundfile.LibsndfileError) -> UserError:
    if source.is_command:
        return UserError("its output is not audio; make it write WAV to standard output")
    path = Path(source.location)
    wav = path.with_suffix(".converted.wav" if path.suffix.lower() == ".wav" else ".wav")
    return UserError(
        f"damaged, or not WAV, FLAC, Ogg, MP3 or SPHERE ({error.error_string.rstrip('.')}); "
        f"convert other formats with: {shlex.join(['ffmpeg', '-i', str(path), str(wav)])}"
    )


def _read_samples(
    sound: soundfile.SoundFile, source: AudioSource, rate: int, promised: bool
) -> Array:
    if sound.samplerate < rate:
        raise UserError(
            f"sampled at {sound.samplerate} Hz, below the {rate} Hz needed; "
            f"use a front end with --sample-frequency={sound.samplerate}"
        )
    channel, (first, end) = _choose_channel(sound, source), _choose_range(sound, source)
    if first:
        sound.seek(first)
    blocks = _read_blocks(sound, channel, end - first, promised)
    if sound.samplerate != rate:
        blocks = _resample(blocks, sound.samplerate, rate)
    elif end - first <= BLOCK_SAMPLES // sound.channels:
        return next(blocks, np.empty(0, np.float32))
    samples, filled = np.empty((end - first) * rate // sound.samplerate + 2, np.float32), 0
    for block in blocks:
        samples[filled : filled + len(block)] = block
        filled += len(block)
    return samples[:filled]


def _choose_channel(sound: soundfile.SoundFile, source: AudioSource) -> int:
    if source.channel is None and sound.channels > 1:
        remedy = (
            "make the command write one"
            if source.is_command
            else f"name one, as in {Path(source.location).name}:A or :B"
        )
        raise UserError(f"has {sound.channels} channels and no side is named; {remedy}")
    if not 0 <= (channel := source.channel or 0) < sound.channels:
        side = f"side {chr(ord('A') + channel)}" if 0 <= channel < 26 else f"channel {channel}"
        raise UserError(f"{side} is named, but the audio has {sound.channels} channel(s)")
    return channel


def _choose_range(sound: soundfile.SoundFile, source: AudioSource) -> tuple[int, int]:
    duration = sound.frames / sound.samplerate
    start, end = source.start, duration if source.end is None else source.end
    if start > min(end, duration) or end > duration + LONGEST_OVERSHOOT:
        raise UserError(f"lasts {duration:g} s, but its segment is {start:g} to {end:g} s")
    if end - start > LONGEST_HOURS * 3600:
        raise UserError(
            f"lasts {(end - start) / 3600:,.1f} hours, past the limit of {LONGEST_HOURS}; "
            "cut it up with a segments file"
        )
    return round(start * sound.samplerate), min(round(end * sound.samplerate), sound.frames)


def _read_blocks(
    sound: soundfile.SoundFile, channel: int, count: int, promised: bool
) -> Iterator[Array]:
    """In blocks, so that other channels and higher rates never fill the memory."""
    step = BLOCK_SAMPLES // sound.channels
    for done in range(0, count, step):
        wanted = min(step, count - done)
        block = sound.read(wanted, "float32", always_2d=True)
        if promised and len(block) < wanted:
            raise cut_short(count, done + len(block), "samples")
        yield np.ascontiguousarray(block[:, channel])


def _resample(blocks: Iterator[Array], stored_rate: int, rate: int) -> Iterator[Array]:
    import soxr

    resampler = soxr.ResampleStream(stored_rate, rate, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
