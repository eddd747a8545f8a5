"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.base.memory import require_memory
from spkv.gmm.model import Gmm
from spkv.io.atomic import atomic_path

_GMM_FIELDS = [field.name for field in fields(Gmm)]
_DAMAGE = (
    *(ValueError, EOFError, SyntaxError, TypeError, TokenError, OverflowError),  # NumPy's
    *(zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, OSError),  # zipfile's
)


def read_npy(path: Path) -> Array:
    with path.open("rb") as stream, _reading(path):
        return _read_array(stream, path.stat().st_size, str(path))


def read_folder(folder: Path) -> Iterator[tuple[str, Array]]:
    """One .npy file a recording. Its id is its path within the folder, less the .npy."""
    for path in sorted(folder.rglob("*.npy")):
        yield path.relative_to(folder).as_posix().removesuffix(".npy"), read_npy(path)


def read_npz(path: Path) -> Iterator[tuple[str, Array]]:
    """Either `ids` with one more array that has a row for each, or one array under each id."""
    with _reading(path), zipfile.ZipFile(path) as bundle:
        members = {member.filename.removesuffix(".npy"): member for member in bundle.infolist()}
        if len(members) < len(bundle.infolist()):
            raise UserError(f"{path} has two arrays of one name; each id may appear once")
        if "ids" in members and len(members) == 2:
            ids = _read_member(bundle, members["ids"])
            if ids.dtype.kind in "USiu" and ids.ndim == 1:
                del members["ids"]
                names = np.char.decode(ids, "utf-8") if ids.dtype.kind == "S" else ids.astype(str)
                rows = _read_member(bundle, members.popitem()[1])
                yield from name_rows(rows, path, names.tolist(), "its ids")
        for name, member in members.items():
            yield name, _read_member(bundle, member)


def name_rows(rows: Array, path: Path, ids: list[str], source: str) -> Iterator[tuple[str, Array]]:
    if rows.ndim < 2 or len(rows) != len(ids):
        raise UserError(
            f"{path} has shape {rows.shape}; expected one row for each of {source} ({len(ids)})"
        )
    return zip(ids, rows, strict=True)


def read_npz_gmm(path: Path) -> Gmm | None:
    """The GMM in a file of `weights`, `means` and `variances`; None for any other file."""
    with _reading(path), zipfile.ZipFile(path) as bundle:
        if sorted(bundle.namelist()) != sorted(f"{name}.npy" for name in _GMM_FIELDS):
            return None
        arrays = (_read_member(bundle, bundle.getinfo(f"{name}.npy")) for name in _GMM_FIELDS)
        return Gmm(*(array.astype(np.float64) for array in arrays))


def write_npz(path: Path, arrays: Iterable[tuple[str, Array]]) -> None:
    """As `numpy.savez` does, with one array in memory at a time."""
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as bundle:
        for name, values in arrays:
            with bundle.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, values, allow_pickle=False)


def _read_member(bundle: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with bundle.open(member) as stream:
        return _read_array(stream, member.file_size, f"{bundle.filename}: {member.filename}")


def _read_array(stream: IO[bytes], size: int, place: str) -> Array:
    """NumPy allocates what a header claims, so the claim is checked first."""
    formats = np.lib.format
    old = formats.read_magic(stream) == (1, 0)
    shape, _, dtype = (formats.read_array_header_1_0 if old else formats.read_array_header_2_0)(
        stream
    )
    if dtype.hasobject:
        raise UserError(
            f"{place} holds pickled Python objects, which can run code; "
            "save plain arrays, with ids as numpy.array(ids, dtype=str)"
        )
    if math.prod(shape) * max(1, dtype.itemsize) > size:
        raise UserError(f"{place} is cut short: {size:,} bytes for the shape {shape}")
    require_memory(size, place, "split it, or save one array for each recording")
    stream.seek(0)
    return formats.read_array(stream, allow_pickle=False)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UserError(f"{path} is not a whole NumPy file: {quoted(str(error))}") from None
