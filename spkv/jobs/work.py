"""Unfinished work beside an output, which a rerun takes up: OUT.work and OUT.parts."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spkv.base.errors import UserError
from spkv.base.shard import WHOLE, Shard
from spkv.io.header import Header, read_header


def current_header(path: Path, fingerprint: str, shard: Shard = WHOLE) -> Header | None:
    """The file's header if this very run made it; None if it is missing, damaged or outdated."""
    try:
        header = read_header(path)
    except UserError:
        return None
    is_current = (header.lineage.fingerprint, header.lineage.shard) == (fingerprint, shard)
    return header if is_current else None


@dataclass(frozen=True)
class TrainingFolder:
    """OUT.work: `state.h5`, and `sums.PASS.I-of-N.h5` until the update has used them."""

    out: Path

    @property
    def path(self) -> Path:
        return self.out.with_name(self.out.name + ".work")

    @property
    def state(self) -> Path:
        return self.path / "state.h5"

    def sums(self, index: int, shard: Shard) -> Path:
        return self.path / f"sums.{index}.{shard.index}-of-{shard.count}.h5"

    def all_sums(self) -> list[Path]:
        return sorted(self.path.glob("sums.*.h5"))


@dataclass(frozen=True)
class PartsFolder:
    """OUT.parts: the shards of OUT. Their names tell runs apart, so that an old OUT stays
    readable until the new one replaces it."""

    out: Path

    @property
    def path(self) -> Path:
        return self.out.with_name(self.out.name + ".parts")

    def part(self, fingerprint: str, shard: Shard) -> Path:
        return self.path / f"{fingerprint[:8]}.{shard.index}-of-{shard.count}.h5"

    def keep_only(self, parts: list[Path]) -> None:
        for path in set(self.path.glob("*.*-of-*.h5")) - set(parts):
            path.unlink()
        with suppress(OSError):  # it is in use, or was never made
            self.path.rmdir()
