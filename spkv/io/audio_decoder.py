"""Opening an audio source: a file, shorten SPHERE or a command's output, checked for wholeness."""

import io
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO

import numpy as np
import soundfile

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.base.signals import signals_held
from spkv.io.audio_headers import Container, cut_short, inspect_container
from spkv.io.wav_scp import AudioSource

UNKNOWN_LENGTH = 2**63 - 1
# How libsndfile's log reports a short AIFF, AU, RF64 or Wave64 file.
_SHORTFALL = re.compile(r"(?:SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)")


class _Sound(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or else soundfile seeks after every read, which disturbs the MP3 decoder."""
        return False


class Decoder:
    def __init__(self, stream: BinaryIO, sound: _Sound, container: Container) -> None:
        self.rate: int = sound.samplerate
        self.channels: int = sound.channels
        self.length: int = container.frames or sound.frames  # samples per channel
        self._stream, self._sound, self._data_start = stream, sound, container.data_start
        if sound.frames < self.length:
            raise cut_short(self.length, sound.frames, "samples")
        shortfall = _SHORTFALL.search(sound.extra_info)
        if shortfall and int(shortfall[1]) > int(shortfall[2]) + 1:
            raise cut_short(int(shortfall[1]), int(shortfall[2]), "bytes")

    def blocks(self, channel: int, first: int, end: int, size: int) -> Iterator[Array]:
        """Float32 samples of one channel, `size` at a time."""
        # An MP3 frame leans on those before it, so decoding starts a second early.
        lead_in = min(first, self.rate) if self._sound.format == "MP3" else 0
        if first:
            self._sound.seek(first - lead_in)
            self._sound.read(lead_in)
        for start in range(first, end, size):
            wanted = min(size, end - start)
            if len(block := self._read(channel, start, wanted)) < wanted:
                raise cut_short(end, start + len(block), "samples")
            yield block

    def _read(self, channel: int, start: int, count: int) -> Array:
        """NumPy makes floats of telephone and 16-bit samples faster than libsndfile does."""
        sound = self._sound
        if sound.format == "NIST" and sound.subtype in ("ULAW", "ALAW"):
            self._stream.seek(self._data_start + start * self.channels)
            codes = np.frombuffer(self._stream.read(count * self.channels), np.uint8)
            return _code_values(sound.subtype).take(codes[channel :: self.channels])
        if sound.subtype == "PCM_16":
            return sound.read(count, "int16", always_2d=True)[:, channel] * np.float32(2**-15)
        return np.ascontiguousarray(sound.read(count, "float32", always_2d=True)[:, channel])


@contextmanager
def open_decoder(source: AudioSource) -> Iterator[Decoder]:
    container, content = _prepare(source.location, source.is_command, str(source.file_stamps()))
    with (
        io.BytesIO(content) if content else Path(source.location).open("rb", 0) as stream,
        signals_held() if content else nullcontext(),
    ):
        # Given a descriptor, libsndfile reads without Python's lock. It closes this copy.
        handle = stream if content else os.dup(stream.fileno())
        try:
            sound = _Sound(handle)
        except soundfile.LibsndfileError as error:
            reason = error.error_string.rstrip(".")
            raise _convert(source, f"damaged, or in a format that is not read ({reason})") from None
        with sound:
            if sound.frames == UNKNOWN_LENGTH:
                raise _convert(source, "its header does not give its length")
            try:
                yield Decoder(stream, sound, container)
            except soundfile.LibsndfileError as error:
                raise UserError(f"cut short or damaged ({error.error_string})") from None


def forget_decoded() -> None:
    """Drop what is kept of the last recordings for their next segments."""
    _prepare.cache_clear()


# The segments of one recording follow each other, so they share this work.
@lru_cache(maxsize=2)
def _prepare(location: str, is_command: bool, _file_stamps: str) -> tuple[Container, bytes | None]:
    """Check the container. Also gives the bytes to decode, unless the file itself will do."""
    output = _command_output(location) if is_command else None
    if output is None and not S_ISREG(Path(location).stat().st_mode):
        raise UserError("not an ordinary file")
    with Path(location).open("rb") if output is None else io.BytesIO(output) as stream:
        container = inspect_container(stream)
        if container.is_shorten:
            return container, _expand_shorten(stream.read())
    return container, container.mended or output


def _command_output(command: str) -> bytes:
    shell = ["bash", "-o", "pipefail", "-c", command]
    result = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        complaint = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"exited with status {result.returncode}: {quoted(complaint)}")
    return result.stdout


def _expand_shorten(sphere: bytes) -> bytes:
    try:
        import desphere
    except ImportError:
        raise UserError(
            "shorten SPHERE needs spkv's extra 'shorten': pip install desphere"
        ) from None
    try:
        return desphere.transcode_bytes(sphere)
    except (desphere.DesphereError, ArithmeticError, LookupError, ValueError) as error:
        raise UserError(f"cut short or damaged ({quoted(str(error))})") from None


@cache
@signals_held()
def _code_values(subtype: str) -> Array:
    """What libsndfile makes of each of the 256 mu-law or A-law codes."""
    raw = {"format": "RAW", "subtype": subtype, "samplerate": 8000, "channels": 1}
    return soundfile.read(io.BytesIO(bytes(range(256))), dtype="float32", **raw)[0]


def _convert(source: AudioSource, problem: str) -> UserError:
    if source.is_command:
        return UserError(f"{problem}; make the command write WAV to standard output")
    path = Path(source.location)
    wav = path.with_suffix(".converted.wav" if path.suffix.lower() == ".wav" else ".wav")
    command = shlex.join(["ffmpeg", "-i", str(path), str(wav)])
    return UserError(f"{problem}; convert it with: {command}")
