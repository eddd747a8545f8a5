"""What a finished step leaves in LOG_PREFIX.json."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

from spkv.base.errors import UserError
from spkv.io.atomic import atomic_text
from spkv.io.header import digest_of, find_header, sidecar_of
from spkv.jobs.step import Digester, Step


@dataclass(frozen=True)
class Record:
    name: str
    command: str
    seconds: float
    cpu_seconds: float
    finished: float  # Unix time
    fingerprint: str
    outputs: dict[str, str]  # see `output_digests`

    @classmethod
    def load(cls, path: Path) -> Self | None:
        try:
            values = json.loads(path.read_bytes())
            return cls(*(values[field.name] for field in fields(cls)))
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            return None

    def save(self, path: Path) -> None:
        with atomic_text(path) as stream:
            json.dump(asdict(self), stream, indent=1)

    def vouches_for(self, step: Step, folder: Path) -> bool:
        """Whether running `step` would give the outputs that are there already."""
        same_work = bool(self.outputs) and self.fingerprint == step.fingerprint
        return same_work and self.outputs == output_digests(step.outputs, folder)


def output_digests(outputs: Mapping[Path, Digester], folder: Path) -> dict[str, str]:
    """Path from `folder` -> digest, with sidecars and merged parts; empty if any is lost."""
    digests = {}
    pending = list(outputs.items())
    try:
        for path, digest in pending:
            if not path.exists():
                return {}
            digests[os.path.relpath(path.resolve(), folder.resolve())] = digest(path)
            if header := find_header(path):
                parts = [path.resolve().parent / part for part in header.notes.get("parts", {})]
                sidecars = filter(Path.exists, [sidecar_of(path)])
                pending += [(other, digest_of) for other in (*parts, *sidecars)]
    except (UserError, FileNotFoundError):  # cut short, damaged or partly deleted
        return {}
    return digests
