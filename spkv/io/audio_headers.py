"""What an audio file's container promises. libsndfile reads half a file without complaint."""

import os
import re
from dataclasses import dataclass
from typing import BinaryIO

from spkv.base.errors import UserError

LONGEST_SPHERE_HEADER = 1 << 20  # bytes


@dataclass(frozen=True)
class Container:
    frames: int | None = None  # per channel, where the header states them
    is_shorten: bool = False
    length_is_exact: bool = True  # or the decoder's estimate
    mended: bytes | None = None  # the file with a header that libsndfile can follow


def cut_short(expected: int, found: int, unit: str) -> UserError:
    return UserError(f"cut short: expected {expected:,} {unit}, found {found:,}; copy it again")


def inspect_container(stream: BinaryIO) -> Container:
    """Refuse a file that is plainly cut short. Leaves `stream` at its start."""
    size = stream.seek(0, os.SEEK_END)
    if not size:
        raise UserError("empty (0 bytes)")
    start = _read_at(stream, 0, 16)
    container = _inspect_sphere(stream, size) if start.startswith(b"NIST_1A") else Container()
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
    count = re.search(rb"\nsample_count -i ([0-9]{1,18})", header)
    return Container(int(count[1]) if count else None, b"embedded-shorten" in header)


def _read_at(stream: BinaryIO, position: int, count: int) -> bytes:
    stream.seek(position)
    return stream.read(count)
