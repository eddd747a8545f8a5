"""Kaldi's matrices, vectors and diagonal GMMs, as text and in binary.

kaldi-native-io does the compression. Entries are framed here, because its table readers take an
archive that is cut short for a whole one and trust the sizes in a damaged one.
"""

import math
import re
import struct
from functools import lru_cache
from io import BufferedReader
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.gmm.model import Gmm

BINARY_MARK = b"\0B"
LONGEST_TOKEN = 4096  # bytes in an id
LARGEST_ENTRY = 1 << 31  # bytes in one matrix

_PLAIN = {b"FM": ("<f4", 2), b"DM": ("<f8", 2), b"FV": ("<f4", 1), b"DV": ("<f8", 1)}
# Bytes for each value and for each column, after a header of minimum, range, rows and columns.
_COMPRESSED = {b"CM": (1, 8), b"CM2": (2, 0), b"CM3": (1, 0)}
_BLANK = re.compile(rb"\s")
_CLOSING_BRACKET = re.compile(rb"\]")
_VECTOR_MARK = BINARY_MARK + b"FV \x04"
_VECTOR_HEAD = re.compile(rb"(\S{1,%d}) %b(....)" % (LONGEST_TOKEN, _VECTOR_MARK), re.DOTALL)
_GMM_FIELDS = (b"<GCONSTS>", b"<WEIGHTS>", b"<MEANS_INVVARS>", b"<INV_VARS>")


class Malformed(Exception):
    """What is wrong with the bytes. The caller knows the place."""


def read_token(stream: BufferedReader) -> bytes:
    """The next word, with one blank after it consumed; empty at the end of the stream."""
    while (ahead := stream.peek(1)) and ahead[:1].isspace():
        stream.read(len(ahead) - len(ahead.lstrip()))
    return _read_until(stream, _BLANK, LONGEST_TOKEN)[0]


def read_vector_run(stream: BufferedReader) -> tuple[list[bytes], Array]:
    """The whole entries in the stream's buffer, for as long as they are binary float vectors of
    one size. Tables of embeddings are millions of these, too small to read one at a time."""
    ahead, ids, rows, end = stream.peek(1), [], [], 0
    first = match = _VECTOR_HEAD.match(ahead)
    size = 4 * int.from_bytes(first[2], "little") if first else 0
    while first and match and match[2] == first[2] and match.end() + size <= len(ahead):
        ids.append(match[1])
        rows.append(ahead[match.end() : (end := match.end() + size)])
        match = _VECTOR_HEAD.match(ahead, end)
    stream.read(end)
    return ids, np.frombuffer(b"".join(rows), "<f4").reshape(len(ids), size // 4)


def read_object(stream: BufferedReader) -> Array:
    """A matrix or a vector, in either mode. Binary float vectors come by the million, so they
    have a short cut."""
    ahead = stream.peek(1)
    if ahead.startswith(_VECTOR_MARK) and len(ahead) >= (start := len(_VECTOR_MARK) + 4):
        end = start + 4 * int.from_bytes(ahead[start - 4 : start], "little")
        if end <= len(ahead):
            return np.frombuffer(stream.read(end), "<f4", -1, start).copy()  # which aligns it
    return read_array(stream, read_mode(stream))


def read_mode(stream: BufferedReader) -> bool:
    """Whether the next object is binary."""
    if stream.peek(1)[:1] != BINARY_MARK[:1]:
        return False
    if _read_exactly(stream, 2) != BINARY_MARK:
        raise Malformed("expected a matrix or a vector, found other binary data")
    return True


def read_array(stream: BufferedReader, binary: bool) -> Array:
    """A matrix (T, D) or a vector (D,)."""
    if not binary:
        return _read_text(stream)
    token = read_token(stream)
    if token in _COMPRESSED:
        return _read_compressed(stream, token)
    if token not in _PLAIN:
        raise Malformed(f"expected a matrix or a vector of floats, found {_shown(token)}")
    dtype, num_axes = _PLAIN[token]
    marks_and_sizes = struct.unpack("<" + "Bi" * num_axes, _read_exactly(stream, 5 * num_axes))
    shape = marks_and_sizes[1::2]
    if set(marks_and_sizes[::2]) != {4} or min(shape) < 0:
        raise Malformed("its size is damaged")
    data = _read_exactly(stream, math.prod(shape) * int(dtype[-1]))
    return np.frombuffer(data, dtype).reshape(shape)


def encode_array(values: Array, binary: bool) -> bytes:
    """Single precision. Nine digits give the same numbers back from text."""
    if binary:
        return _binary_head(values.shape) + values.astype("<f4", copy=False).tobytes()
    row = " %.9g" * values.shape[-1]
    body = f"\n {row}" * len(values) if values.ndim == 2 else row
    return f" [{body % tuple(values.ravel().tolist())} ]\n".encode()


@lru_cache(maxsize=1)
def _binary_head(shape: tuple[int, ...]) -> bytes:
    token = b"FM " if len(shape) == 2 else b"FV "
    return token + b"".join(struct.pack("<Bi", 4, size) for size in shape)


def encode_compressed(matrix: Array) -> bytes:
    """What `copy-feats --compress` writes, to about one byte a value."""
    import kaldi_native_io as kaldi

    with NamedTemporaryFile() as scratch:
        with kaldi.CompressedMatrixWriter(f"ark:{scratch.name}") as writer:
            writer.write("x", matrix, kaldi.CompressionMethod.kAutomaticMethod)
        encoded = scratch.read().removeprefix(b"x " + BINARY_MARK)
    if len(encoded) < matrix.size:
        raise UserError(f"cannot write {scratch.name}; set TMPDIR to a folder with room")
    return encoded


def is_gmm_file(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(32).removeprefix(BINARY_MARK).lstrip().startswith(b"<DiagGMM")


def read_gmm(stream: BufferedReader) -> Gmm:
    binary = read_mode(stream)
    if (token := read_token(stream)) not in (b"<DiagGMM>", b"<DiagGMMBegin>"):
        hint = "; fgmm-global-to-gmm makes one of a full GMM" if b"FullGMM" in token else ""
        raise Malformed(f"expected a diagonal GMM, found {_shown(token)}{hint}")
    arrays = {}
    while (token := read_token(stream)) in _GMM_FIELDS:
        arrays[token] = read_array(stream, binary).astype(np.float64)
    if token not in (b"</DiagGMM>", b"<DiagGMMEnd>") or set(_GMM_FIELDS[1:]) - arrays.keys():
        raise Malformed("the GMM is cut short or damaged")
    weights, scaled_means, precisions = (arrays[name] for name in _GMM_FIELDS[1:])
    if scaled_means.shape != precisions.shape:
        raise Malformed("its means and variances differ in shape")
    with np.errstate(all="ignore"):
        return Gmm(weights, scaled_means / precisions, 1 / precisions)


def encode_gmm(gmm: Gmm, binary: bool) -> bytes:
    precisions = 1 / gmm.variances
    per_dimension = np.log(2 * np.pi * gmm.variances) + gmm.means**2 * precisions
    constants = np.log(gmm.weights) - per_dimension.sum(axis=1) / 2
    arrays = (constants, gmm.weights, gmm.means * precisions, precisions)
    body = b"".join(
        name + b" " + encode_array(values, binary)
        for name, values in zip(_GMM_FIELDS, arrays, strict=True)
    )
    return (BINARY_MARK if binary else b"") + b"<DiagGMM> " + body + b"</DiagGMM> "


def _read_text(stream: BufferedReader) -> Array:
    """A matrix's first row starts on a new line; a vector's does not."""
    while (first := stream.read(1)).isspace():
        pass
    if first != b"[":
        found = _shown(first + stream.peek(1)[:20]) if first else "the end"
        raise Malformed(f"expected a matrix or a vector, found {found}")
    body, closed = _read_until(stream, _CLOSING_BRACKET, LARGEST_ENTRY)
    if not closed:
        raise Malformed("it is cut short")
    rows = [row for line in body.splitlines() if (row := line.split())]
    if len(widths := set(map(len, rows))) > 1:
        raise Malformed(f"its rows differ in length, from {min(widths)} to {max(widths)}")
    try:
        values = np.array(rows, np.float64)
    except ValueError as error:
        raise Malformed(f"expected numbers parted by blanks: {quoted(str(error))}") from None
    return values[0] if len(rows) == 1 and body.splitlines()[0].strip() else values


def _read_compressed(stream: BufferedReader, token: bytes) -> Array:
    import kaldi_native_io as kaldi

    header = _read_exactly(stream, 16)
    rows, columns = struct.unpack_from("<ii", header, 8)
    if min(rows, columns) < 0:
        raise Malformed("its size is damaged")
    per_value, per_column = _COMPRESSED[token]
    data = _read_exactly(stream, columns * (rows * per_value + per_column))
    if not (rows and columns):
        return np.empty((0, 0), np.float32)
    with NamedTemporaryFile() as scratch:  # the library reads only what has a name
        scratch.write(BINARY_MARK + token + b" " + header + data)
        scratch.flush()
        return kaldi.FloatMatrix.read(scratch.name).numpy().copy()


def _read_exactly(stream: BufferedReader, size: int) -> bytes:
    if size > LARGEST_ENTRY:
        raise Malformed(f"it claims {size:,} bytes, past the limit of {LARGEST_ENTRY:,}")
    if len(data := stream.read(size)) < size:
        raise Malformed("it is cut short")
    return data


def _read_until(stream: BufferedReader, end: re.Pattern[bytes], limit: int) -> tuple[bytes, bool]:
    """(the bytes before `end`, whether it came). The end is consumed."""
    data = bytearray()
    while ahead := stream.peek(1):
        match = end.search(ahead)
        data += stream.read(match.end() if match else len(ahead))
        if len(data) > limit:
            raise Malformed(f"a field is past the limit of {limit:,} bytes")
        if match:
            return bytes(data[:-1]), True
    return bytes(data), False


def _shown(data: bytes) -> str:
    return quoted(data.decode(errors="replace"))
