"""Reading one channel of audio, at a given rate, from any source that wav.scp can name."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.base.memory import require_memory
from spkv.io.audio_decoder import Decoder, open_decoder
from spkv.io.wav_scp import AudioSource

LONGEST_HOURS = 24
LONGEST_OVERSHOOT = 0.5  # seconds by which a segment may pass the end, as in Kaldi
BLOCK_SAMPLES = 1 << 20  # read at once, so other channels and higher rates never fill the memory


class Audio(NamedTuple):
    samples: Array  # float32, full scale 1
    rate: int
    stored_rate: int  # before resampling


def read_audio(
    source: AudioSource, rate: int | None = None, *, allow_commands: bool = False
) -> Audio:
    """Decode `source`, resampled down to `rate` if one is given. Errors name the file."""
    name = source.name
    try:
        if source.is_command and not allow_commands:
            raise UserError("is a shell command; if you trust it, run it with --allow-commands")
        with open_decoder(source) as decoder:
            rate = rate or decoder.rate
            return Audio(_read_samples(decoder, source, rate), rate, decoder.rate)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    except OSError as error:
        missing = isinstance(error, FileNotFoundError) and not Path(name).is_absolute()
        hint = " (relative paths start from the working directory)" if missing else ""
        raise UserError(f"{name}: {error.strerror}{hint}") from None


def _read_samples(decoder: Decoder, source: AudioSource, rate: int) -> Array:
    if decoder.rate < rate:
        raise UserError(
            f"sampled at {decoder.rate} Hz, below the {rate} Hz needed; "
            f"use a front end with --sample-frequency={decoder.rate}"
        )
    channel, (first, end) = _choose_channel(decoder, source), _choose_range(decoder, source)
    block_size = BLOCK_SAMPLES // decoder.channels
    blocks = decoder.blocks(channel, first, end, block_size)
    if decoder.rate != rate:
        blocks = _resample(blocks, decoder.rate, rate)
    elif end - first <= block_size:
        return next(blocks, np.empty(0, np.float32))
    room = (end - first) * rate // decoder.rate + 2
    if room > 100 * BLOCK_SAMPLES:
        require_memory(6 * room, "so long a recording", "cut it up with a segments file")
    samples, filled = np.empty(room, np.float32), 0
    for block in blocks:
        samples[filled : filled + len(block)] = block
        filled += len(block)
    return samples[:filled]


def _choose_channel(decoder: Decoder, source: AudioSource) -> int:
    if source.channel is None and decoder.channels > 1:
        named = f"name one, as in {quoted(Path(source.location).name + ':A')} or ':B'"
        remedy = "make the command write one" if source.is_command else named
        raise UserError(f"has {decoder.channels} channels and no side is named; {remedy}")
    if not 0 <= (channel := source.channel or 0) < decoder.channels:
        side = f"side {chr(ord('A') + channel)}" if 0 <= channel < 26 else f"channel {channel}"
        raise UserError(f"{side} is named, but the audio has {decoder.channels} channel(s)")
    return channel


def _choose_range(decoder: Decoder, source: AudioSource) -> tuple[int, int]:
    duration = decoder.length / decoder.rate
    start, end = source.start, duration if source.end is None else source.end
    if start > min(end, duration) or end > duration + LONGEST_OVERSHOOT:
        raise UserError(f"lasts {duration:g} s, but its segment is {start:g} to {end:g} s")
    if end - start > LONGEST_HOURS * 3600:
        raise UserError(
            f"lasts {(end - start) / 3600:,.1f} hours, past the limit of {LONGEST_HOURS}; "
            "cut it up with a segments file"
        )
    return round(start * decoder.rate), min(round(end * decoder.rate), decoder.length)


def _resample(blocks: Iterator[Array], stored_rate: int, rate: int) -> Iterator[Array]:
    import soxr

    resampler = soxr.ResampleStream(stored_rate, rate, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
