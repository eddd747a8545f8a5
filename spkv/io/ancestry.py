"""Finding the files that a file was made from, by their digests, so that a folder may be moved."""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from spkv.base.errors import UserError
from spkv.io.fusion import Fusion
from spkv.io.header import Header, digest_of, find_header
from spkv.io.models import load_model

# No stage that scores a recording has one of these as a parent, and there can be very many.
_NEVER_PARENTS = (".log", ".json", ".pdf", ".html", ".wav", ".flac", ".sph", ".ogg", ".mp3", ".ark")
LARGEST_LIST = 1 << 26  # bytes; a larger file with no header is not read
_COPYING_STAGES = ("copy", "merge-scores")  # whose output can have its input's digest


class Ancestry:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(parent, n) for n in sorted(names) if not n.endswith(_NEVER_PARENTS)):
                with suppress(UserError, OSError):  # a damaged file is nobody's parent
                    if path.stat().st_size <= LARGEST_LIST or find_header(path):
                        self._paths[digest_of(path)].append(path)

    def path(self, child: Header, label: str) -> Path:
        """The file that was the input `label` of the stage that made `child`."""
        return self._candidates(child, label)[0]

    def header(self, child: Header, label: str, visited: Collection[Path]) -> Header:
        """The header of that input, which spkv wrote; of the original, where there are copies."""
        found = (
            find_header(path) for path in self._candidates(child, label) if path not in visited
        )
        if not (headers := list(filter(None, found))):
            raise UserError(f"{child.path} was made from {label} that did not come from spkv")
        return min(headers, key=lambda header: header.lineage.stage in _COPYING_STAGES)

    def _candidates(self, child: Header, label: str) -> list[Path]:
        if not (paths := self._paths.get(str(child.lineage.parents.get(label)))):
            raise UserError(
                f"{child.path} was made from a file ({label} of {child.lineage.stage}) that is not "
                f"under {self.folder}, or has changed since; name its folder with --exp, or make "
                f"{child.path.name} again"
            )
        # A JFA's speaker models have the digest of the factors of the same recordings.
        is_models = {p: (h := find_header(p)) is not None and h.kind == "models" for p in paths}
        return [p for p in paths if is_models[p] == (label in ("models", "t_cohort"))] or paths


def experiment_of(header: Header) -> Path:
    """The folder of the recipe's run that holds this file or, for a fusion, its training scores.
    Where there is none, the file's own folder."""
    paths = [header.path]
    if header.kind == Fusion.KIND:
        paths += map(Path, load_model(header.path, Fusion)[0].files)
    above = [folder for path in paths for folder in path.absolute().parents]
    return next((f for f in above if (f / ".lock").exists() and (f / "log").is_dir()), above[0])
