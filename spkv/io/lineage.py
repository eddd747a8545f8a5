"""How a file was made. Lineage says whether an output is up to date; `keys` says whether two
files may meet."""

import json
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xxhash

from spkv import __version__
from spkv.base.shard import WHOLE, Shard


@dataclass(frozen=True)
class Lineage:
    stage: str
    options: dict[str, Any] = field(default_factory=dict)  # those that can change the result
    parents: dict[str, str] = field(default_factory=dict)  # argument -> digest of that input
    history: tuple[str, ...] = ()  # every command that led to the file, its own last
    version: str = __version__
    shard: Shard = WHOLE

    @property
    def fingerprint(self) -> str:
        """Equal for two runs that give the same result, and for all shards of one run."""
        return digest_json([self.stage, self.options, self.parents, self.version])


def digest_json(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def digest_bytes(path: Path) -> str:
    """A digest of a file's bytes. A pipe cannot be read twice, so it always counts as changed."""
    if not path.is_file():
        return uuid.uuid4().hex
    digest = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
