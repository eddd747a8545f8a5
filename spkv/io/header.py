"""The header that every spkv file has: root attributes in HDF5, or NAME.json beside a text file."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spkv.base.errors import UserError, quoted
from spkv.base.shard import Shard
from spkv.io.atomic import STANDARD_STREAM, atomic_path
from spkv.io.lineage import Lineage, digest_bytes, digest_json

if TYPE_CHECKING:
    import h5py  # slow to import, and a step that is up to date needs none of it

FORMAT_VERSION = 1
LONGEST_FIELD = 1 << 24  # characters


@dataclass(frozen=True)
class Header:
    path: Path
    kind: str
    key: str  # the space that the data lives in, or that the model reads; see `keys`
    digest: str  # of the content, computed while writing
    lineage: Lineage
    notes: dict[str, Any] = field(default_factory=dict)  # small facts, such as a training curve

    def to_attributes(self) -> dict[str, str | int]:
        return {
            "kind": self.kind,
            "format_version": FORMAT_VERSION,
            "key": self.key,
            "digest": self.digest,
            "stage": self.lineage.stage,
            "options": json.dumps(self.lineage.options),
            "parents": json.dumps(self.lineage.parents),
            "history": json.dumps(self.lineage.history),
            "spkv_version": self.lineage.version,
            "shard": str(self.lineage.shard),
            "notes": json.dumps(self.notes),
        }

    def require_kind(self, *kinds: str) -> None:
        if self.kind not in kinds:
            raise UserError(
                f"{self.path} holds {self.kind}, but {' or '.join(kinds)} belongs here; "
                "check the order of the arguments"
            )


def parse_header(path: Path, attributes: Mapping[str, Any]) -> Header:
    def text(name: str) -> str:
        if len(value := str(attributes[name])) > LONGEST_FIELD:
            raise UserError(f"{path}: header field {name} is past the limit of {LONGEST_FIELD:,}")
        return value

    try:
        if (version := int(attributes["format_version"])) > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {version} and this spkv reads up to version "
                f"{FORMAT_VERSION}; upgrade spkv"
            )
        lineage = Lineage(
            text("stage"),
            dict(json.loads(text("options"))),
            dict(json.loads(text("parents"))),
            tuple(map(str, json.loads(text("history")))),
            text("spkv_version"),
            Shard(*map(int, text("shard").split("/"))),
        )
        notes = dict(json.loads(text("notes")))
        return Header(path, text("kind"), text("key"), text("digest"), lineage, notes)
    except (KeyError, TypeError, ValueError, OSError, OverflowError, RecursionError) as error:
        raise UserError(
            f"{path} has no valid spkv header ({quoted(str(error))}); "
            "'spkv copy' imports other tools' data"
        ) from None


def open_hdf5(path: Path) -> "tuple[h5py.File, Header]":
    """Open for reading. Files never change once written, so no lock is taken (NFS may have none).

    There is no chunk cache: reads go straight into the caller's array. Links are followed first,
    since HDF5 looks for a merge's parts beside the name that it is given.
    """
    import h5py

    if not path.exists():
        raise UserError(f"{path} does not exist")
    if not is_hdf5(path):
        raise UserError(f"{path} is not an spkv archive (HDF5); check the order of the arguments")
    try:
        file = h5py.File(path.resolve(), "r", locking=False, rdcc_nbytes=0)
    except OSError:
        raise damaged(path) from None
    return file, parse_header(path, file.attrs)


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is cut short or damaged; copy or make it again")


@contextmanager
def create_hdf5(path: Path, kind: str) -> "Iterator[h5py.File]":
    """A new file, written atomically. The caller fills `attrs` from a `Header` last."""
    with draft_of_hdf5(path, kind) as draft, edit_hdf5(draft, "w") as file:
        yield file


def draft_of_hdf5(path: Path, kind: str) -> AbstractContextManager[Path]:
    """`atomic_path`, unless what is in the way should not be replaced."""
    if path == STANDARD_STREAM:
        raise UserError("an HDF5 archive cannot go to standard output; name a file")
    refuse_other_kind(path, kind)
    if path.suffix != ".h5" and not is_hdf5(path):
        refuse_other_content(path, kind)
    return atomic_path(path)


@contextmanager
def edit_hdf5(draft: Path, mode: str, **settings: int) -> "Iterator[h5py.File]":
    import h5py

    file = h5py.File(draft, mode, locking=False, rdcc_nbytes=0, **settings)
    try:
        yield file
    except BaseException:
        with suppress(OSError, RuntimeError):  # on a full disk closing fails too
            file.close()
        raise
    file.close()


def refuse_other_kind(path: Path, kind: str) -> None:
    """Swapped or forgotten arguments must not destroy a model or a day's features."""
    try:
        old = find_header(path)
    except UserError:
        if _is_foreign_hdf5(path):
            raise _in_the_way(path, "another program's data", kind) from None
        return  # a damaged file may be replaced
    if old and old.kind != kind:
        raise _in_the_way(path, old.kind, kind)


def refuse_other_content(path: Path, kind: str, first_line: str | None = None) -> None:
    """Nor a user's list or audio. An earlier output is known by the pattern of its `first_line`."""
    if path == STANDARD_STREAM or not (start := _start_of(path)):
        return
    line = start.decode(errors="replace").partition("\n")[0].strip()
    if not (first_line and re.fullmatch(first_line, line)):
        raise _in_the_way(path, "something else", kind)


def _in_the_way(path: Path, old: str, new: str) -> UserError:
    return UserError(
        f"{path} holds {old} and would be replaced by {new}; "
        "check the order of the arguments, or delete it first"
    )


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(4096)


def _is_foreign_hdf5(path: Path) -> bool:
    import h5py

    with suppress(OSError), h5py.File(path, "r", locking=False) as file:
        return "spkv_version" not in file.attrs
    return False


def is_hdf5(path: Path) -> bool:
    return _start_of(path).startswith(b"\x89HDF\r\n\x1a\n")


def read_header(path: Path) -> Header:
    file, header = open_hdf5(path)
    file.close()
    return header


def sidecar_of(path: Path) -> Path:
    return path.with_name(path.name + ".json")


def has_sidecar(path: Path) -> bool:
    """A user may have a NAME.json of their own beside a list."""
    return b'"format_version"' in _start_of(sidecar_of(path))


def find_header(path: Path) -> Header | None:
    """The header of an archive or of a text file that spkv wrote; None for any other file."""
    if is_hdf5(path):
        return read_header(path)
    if not (path.is_file() and has_sidecar(path)):
        return None
    try:
        header = parse_header(path, json.loads(sidecar_of(path).read_bytes()))
    except ValueError:
        raise damaged(sidecar_of(path)) from None
    return header if header.digest == digest_bytes(path) else None  # else edited since


def digest_of(path: Path) -> str:
    """What lineage records of any file or folder. An archive is not read past its header."""
    if path.is_dir():
        members = sorted(member for member in path.rglob("*") if member.is_file())
        return digest_json({str(m.relative_to(path)): digest_of(m) for m in members})
    if is_hdf5(path):
        header = read_header(path)
        return digest_json([header.key, header.digest])
    return digest_bytes(path)
