"""What a finished step leaves in LOG_PREFIX.json, and whether that still holds."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from spkv import __version__
from spkv.base.errors import UserError
from spkv.io.atomic import atomic_text
from spkv.io.header import digest_of, find_header, sidecar_of
from spkv.io.lineage import digest_json

Digester = Callable[[Path], str]


@dataclass(frozen=True)
class Record:
    name: str
    command: str
    seconds: float
    cpu_seconds: float
    finished: float  # Unix time
    fingerprint: str
    outputs: dict[str, str]  # path from the record's folder -> digest
    # While nothing has touched these files, the step is up to date and need not even be parsed.
    watched: dict[str, str]  # absolute path -> `stamp`
    invocation: str

    @classmethod
    def load(cls, path: Path) -> Self | None:
        try:
            return cls(**json.loads(path.read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            return None

    def save(self, path: Path) -> None:
        with atomic_text(path) as stream:
            json.dump(asdict(self), stream, indent=1)

    def is_untouched(self, invocation: str) -> bool:
        same_call = bool(self.watched) and invocation == self.invocation
        return same_call and self.watched == stamps(map(Path, self.watched))


def invocation_of(arguments: Iterable[str]) -> str:
    """Equal for two command lines that name the same files. Links count by where they lead."""
    values = [(word, os.path.realpath(word.rpartition("=")[2])) for word in arguments]
    return digest_json([values, os.getcwd(), __version__])  # noqa: PTH109


def stamps(paths: Iterable[Path]) -> dict[str, str]:
    """What changes whenever a file, its sidecar or anything in a folder is written or replaced."""

    def stamp(path: Path) -> str:
        members = sorted(path.rglob("*")) if path.is_dir() else [path, sidecar_of(path)]
        found = ((str(member), member.stat()) for member in members if member.exists())
        return digest_json(
            [(n, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in found]
        )

    return {str(path.absolute()): stamp(path) for path in paths}


def output_digests(outputs: Mapping[Path, Digester]) -> dict[Path, str]:
    """The digests of the outputs, their sidecars and their parts; none if any is lost."""
    digests = {}
    pending = list(outputs.items())
    try:
        for path, digest in pending:
            if not path.exists():
                return {}
            digests[path] = digest(path)
            if header := find_header(path):
                parts = [path.resolve().parent / part for part in header.notes.get("parts", {})]
                sidecars = filter(Path.exists, [sidecar_of(path)])
                pending += [(other, digest_of) for other in (*parts, *sidecars)]
    except UserError:  # cut short or damaged
        return {}
    return digests
