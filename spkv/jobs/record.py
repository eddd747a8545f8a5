"""What a finished step leaves in LOG_PREFIX.json, and whether that still holds."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from spkv import __version__
from spkv.base.errors import UserError
from spkv.io.atomic import atomic_text
from spkv.io.header import digest_of, find_header, sidecar_of
from spkv.io.lineage import digest_json
from spkv.jobs.step import Arguments, Digester, Step


@dataclass(frozen=True)
class Record:
    name: str
    command: str
    seconds: float
    cpu_seconds: float
    finished: float  # Unix time
    fingerprint: str
    outputs: dict[str, str]  # path from the record's folder -> digest
    # A short cut: the same command line over files that nothing has touched is up to date, and
    # need not even be parsed.
    invocation: str
    watched: dict[str, str]  # see `stamps`

    @classmethod
    def load(cls, path: Path) -> Self | None:
        try:
            return cls(**json.loads(path.read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            return None

    def save(self, path: Path) -> None:
        with atomic_text(path) as stream:
            json.dump(asdict(self), stream, indent=1)

    def is_untouched(self, arguments: Arguments) -> bool:
        same_call = bool(self.watched) and invocation_of(arguments) == self.invocation
        return same_call and self.watched == stamps(map(Path, self.watched))


class Evidence:
    """The state of a step's files. Make it before the step runs, so that an input which changes
    meanwhile counts as changed."""

    def __init__(self, step: Step, folder: Path) -> None:
        self.fingerprint = digest_json([step.lineage.fingerprint, str(step.lineage.shard)])
        self._step, self._folder = step, folder.resolve()
        # A stage's own digest may look beyond the path, as that of a data directory does at audio.
        plain = all(digest is digest_of and is_stored(p) for p, digest in step.inputs.items())
        self._input_stamps = stamps(step.inputs) if plain and step.outputs else None

    def outputs(self) -> tuple[dict[str, str], dict[str, str]]:
        """A record's `outputs` and `watched`, as the outputs are now."""
        digests = _output_digests(self._step.outputs)
        relative = {os.path.relpath(p.resolve(), self._folder): d for p, d in digests.items()}
        if not digests or self._input_stamps is None:
            return relative, {}
        return relative, self._input_stamps | stamps(digests)


def is_stored(path: Path) -> bool:
    """False for a pipe, which only this process can read, and only once."""
    inherited = path.is_relative_to("/dev/fd") or path == Path("/dev/stdin")
    return (path.is_file() or path.is_dir()) and not inherited


def invocation_of(arguments: Arguments) -> str:
    return digest_json([arguments, str(Path.cwd()), __version__])


def stamps(paths: Iterable[Path]) -> dict[str, str]:
    """For each path, what changes when it, its sidecar or a file in it is written or replaced."""

    def stamp(path: Path) -> str:
        members = sorted(path.rglob("*")) if path.is_dir() else [path, sidecar_of(path)]
        found = {str(member): member.stat() for member in members if member.is_file()}
        facts = {n: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in found.items()}
        return digest_json(facts)

    return {str(path): stamp(path) for path in map(Path.absolute, paths)}


def _output_digests(outputs: Mapping[Path, Digester]) -> dict[Path, str]:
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
    except (UserError, FileNotFoundError):  # cut short, damaged or partly deleted
        return {}
    return digests
