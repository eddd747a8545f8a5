"""What an audio file's container promises. libsndfile reads half a file without complaint."""

import os
import re
import struct
from dataclasses import dataclass
from typing import BinaryIO

from spkv.base.errors import UserError

LONGEST_SPHERE_HEADER = 1 << 20  # bytes
MOST_WAV_CHUNKS = 10_000  # before the samples
LONGEST_OGG_PAGE = 65_307  # bytes

# MPEG layer III, by the header's version bits: 3 is MPEG-1, 2 is MPEG-2 and 0 is MPEG-2.5.
_MP3_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_MPEG1_KBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MP3_TRAILER = re.compile(rb"TAG|APETAGEX|LYRICS|\0*\Z")


@dataclass(frozen=True)
class Container:
    frames: int | None = None  # samples per channel, where a SPHERE header states them
    data_start: int = 0  # of a SPHERE file
    is_shorten: bool = False
    mended: bytes | None = None  # the file with a header that tells libsndfile the true length


def cut_short(expected: int, found: int, unit: str) -> UserError:
    return UserError(f"cut short: expected {expected:,} {unit}, found {found:,}; copy it again")


def inspect_container(stream: BinaryIO) -> Container:
    """Refuse a file that is cut short. Leaves `stream` at its start."""
    size = stream.seek(0, os.SEEK_END)
    if not size:
        raise UserError("empty (0 bytes)")
    start, container = _read_at(stream, 0, 12), Container()
    if start.startswith(b"NIST_1A"):
        container = _inspect_sphere(stream, size)
    elif start.startswith(b"RIFF") and start.endswith(b"WAVE"):
        container = _inspect_wav(stream, size)
    elif start.startswith(b"OggS"):
        _require_last_page(_read_at(stream, max(0, size - 2 * LONGEST_OGG_PAGE)))
    elif _mp3_frame_size(_read_at(stream, _id3_size(start), 4)):
        container = _inspect_mp3(_read_at(stream, _id3_size(start)))
    stream.seek(0)
    return container


def _inspect_sphere(stream: BinaryIO, size: int) -> Container:
    if not (stated := re.match(rb"NIST_1A\s+([0-9]+)\s", _read_at(stream, 0, 64))):
        raise UserError("damaged: the SPHERE header's second line should give its size")
    if (header_size := int(stated[1])) > LONGEST_SPHERE_HEADER:
        raise UserError(
            f"its header of {header_size:,} bytes is past the limit of {LONGEST_SPHERE_HEADER:,}"
        )
    if size < header_size:
        raise cut_short(header_size, size, "bytes of header")
    header = _read_at(stream, 0, header_size).partition(b"\nend_head")[0]
    count = re.search(rb"\nsample_count -i +([0-9]{1,18})", header)
    return Container(int(count[1]) if count else None, header_size, b"embedded-shorten" in header)


def _inspect_wav(stream: BinaryIO, size: int) -> Container:
    position = 12
    for _ in range(MOST_WAV_CHUNKS):
        if position + 8 > size:
            raise UserError("cut short or damaged: the WAV file ends before its samples begin")
        name, length = struct.unpack("<4sI", _read_at(stream, position, 8))
        position += 8
        if name == b"data":
            break
        position += length + length % 2
    else:
        raise UserError(f"its header is past the limit of {MOST_WAV_CHUNKS:,} chunks")
    # A program that writes to a pipe cannot know the length, and puts 0, or about 2 or 4 GB.
    if not length and int.from_bytes(_read_at(stream, 4, 4), "little") <= position < size:
        header = _read_at(stream, 0, position - 4)
        return Container(mended=header + b"\xff\xff\xff\xff" + _read_at(stream, position))
    is_streamed = min(abs(length - 2**31), 2**32 - length) < 2**16
    if is_streamed and size - position > length + 2**16:
        raise UserError("holds more samples than its WAV header can count; convert it to FLAC")
    if length > size - position and not is_streamed:
        raise cut_short(length, size - position, "bytes of samples")
    return Container()


def _require_last_page(tail: bytes) -> None:
    """A whole Ogg stream ends in a page that is marked as the last (RFC 3533)."""
    for page in re.finditer(rb"OggS\x00[\x04-\x07].{20}(.)", tail, re.DOTALL):
        body = page.end() + page[1][0]
        if body + sum(tail[page.end() : body]) <= len(tail):
            return
    raise UserError("cut short: the Ogg stream has no last page; copy it again")


def _inspect_mp3(data: bytes) -> Container:
    """Count the frames. Unless the first one states their number, the decoder only guesses it."""
    position = count = 0
    while step := _mp3_frame_size(head := data[position : position + 10]) or _id3_size(head):
        position += step
        count += not head.startswith(b"ID3")
    if position > len(data):
        raise cut_short(position, len(data), "bytes of frames")
    if not _MP3_TRAILER.match(data, position):
        raise UserError(f"cut short or damaged after {count:,} MP3 frames; copy it again")
    is_mpeg1, is_mono = data[1] >> 3 & 3 == 3, data[3] >> 6 == 3
    tag = 4 + ((32, 17) if is_mpeg1 else (17, 9))[is_mono]  # after the side information
    if re.match(rb"(Xing|Info)...", data[tag : tag + 8], re.DOTALL) and data[tag + 7] & 1:
        stated, count = int.from_bytes(data[tag + 8 : tag + 12]), count - 1
        if count < stated - 1:  # some encoders count the tag's own frame
            raise cut_short(stated, count, "MP3 frames")
        if count == stated:
            return Container()
        data = data[_mp3_frame_size(data) :]
    head = bytes([data[0], data[1] | 1, 0x90 | data[2] & 0x0C, data[3]])  # roomy, no checksum
    first = head.ljust(tag, b"\0") + struct.pack(">4sII", b"Xing", 1, count)
    return Container(mended=first.ljust(_mp3_frame_size(head), b"\0") + data)


def _mp3_frame_size(head: bytes) -> int:
    """Bytes in the layer III frame that starts with `head`; 0 if it is no such frame."""
    if len(head) < 4 or head[0] != 0xFF or head[1] & 0xE6 != 0xE2:
        return 0
    version, rate_index, padding = head[1] >> 3 & 3, head[2] >> 2 & 3, head[2] >> 1 & 1
    kbits = (_MPEG1_KBITS if version == 3 else _MPEG2_KBITS)[head[2] >> 4]
    if version not in _MP3_RATES or rate_index == 3 or not kbits:
        return 0
    samples = 1152 if version == 3 else 576
    return samples * 125 * kbits // _MP3_RATES[version][rate_index] + padding


def _id3_size(head: bytes) -> int:
    """Bytes in the ID3v2 tag that starts with `head`; 0 if it is no such tag."""
    if len(head) < 10 or not head.startswith(b"ID3"):
        return 0
    body = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(head[6:10])))
    return body + (20 if head[5] & 0x10 else 10)


def _read_at(stream: BinaryIO, position: int, count: int = -1) -> bytes:
    stream.seek(position)
    return stream.read(count)
