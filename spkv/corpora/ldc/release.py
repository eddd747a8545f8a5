"""The files of an LDC release. Layouts differ between editions, so files are found by name."""

import filecmp
import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from spkv.base.errors import UserError
from spkv.io.lineage import digest_json

# What an option may say of a key: its path, the word below, or None to look under the roots.
Choice = Path | str | None
LEAVE_OUT = "none"

_AUDIO = ".sph"
_LISTS = (".trn", ".ndx", ".key", ".tbl", ".txt")


class Release:
    def __init__(self, roots: Iterable[Path]) -> None:
        self.roots = [root.absolute() for root in roots]
        self.audio: dict[str, list[str]] = {}  # lower-case segment -> paths
        self.lists: list[Path] = []
        for path in _walk(self.roots):
            name = path.rpartition(os.sep)[2].lower()
            if name.endswith(_AUDIO):
                self.audio.setdefault(name.removesuffix(_AUDIO), []).append(path)
            elif name.endswith(_LISTS):
                self.lists.append(Path(path))

    def __str__(self) -> str:
        return " and ".join(map(str, self.roots))

    def matching(self, pattern: str) -> list[Path]:
        """The lists whose names match. `male/*.trn` also asks for the folder's name."""
        folder, _, name = pattern.lower().rpartition("/")
        return [
            path
            for path in self.lists
            if fnmatchcase(path.name.lower(), name) and folder in ("", path.parent.name.lower())
        ]

    def find(self, *patterns: str, remedy: str = "name one edition of one corpus") -> Path | None:
        """The file for the first pattern that has any. Several must be copies of one another."""
        for pattern in patterns:
            if found := self.matching(pattern):
                for other in found[1:]:
                    if not filecmp.cmp(found[0], other, shallow=False):
                        raise UserError(f"{found[0]} and {other} differ; {remedy}")
                return found[0]
        return None

    def require(self, choice: Choice, option: str, *patterns: str, advice: str = "") -> Path:
        """The file that `option` names, or else the one under the roots."""
        if isinstance(choice, Path):
            return choice
        if path := self.find(*patterns, remedy=f"choose one with {option}"):
            return path
        raise UserError(
            f"no file named {patterns[-1]} under {self}; add the folder that has it as a further "
            f"root, or name it with {option}{advice}"
        )

    def unless_left_out(self, choice: Choice, option: str, *patterns: str) -> Path | None:
        if choice == LEAVE_OUT:
            return None
        advice = f" ('{option} {LEAVE_OUT}' does without)"
        return self.require(choice, option, *patterns, advice=advice)

    def audio_path(self, segment: str) -> str:
        first, *others = self.audio[segment]
        for other in others:
            if Path(other).stat().st_size != Path(first).stat().st_size:
                raise UserError(f"{first} and {other} share a name but differ; keep one of them")
        return first


def release_digest(root: Path) -> str:
    """Covers all that an importer reads, without opening any audio."""
    release = Release([root])
    lists = [(str(path), path.stat()) for path in release.lists if path.exists()]
    return digest_json([release.audio, [(path, s.st_size, s.st_mtime_ns) for path, s in lists]])


def _walk(roots: list[Path]) -> Iterator[str]:
    """Each file once, in a fixed order, through links but not round their loops."""
    seen = set()
    for root in roots:
        for folder, subfolders, names in os.walk(root, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders.sort()
            yield from (f"{folder}{os.sep}{name}" for name in sorted(names))
