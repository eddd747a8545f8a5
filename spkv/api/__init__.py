"""spkv from Python: the stages' own code, on arrays in memory, with the same key checks."""

from os import PathLike
from pathlib import Path

from spkv.api.audio import compute_features
from spkv.api.model import Model, score
from spkv.api.recordings import Recordings, as_vectors
from spkv.api.workers import threads
from spkv.base.errors import UserError
from spkv.io.archive import ARCHIVE_TYPES, open_archive
from spkv.io.header import read_header

__all__ = [
    "Model",
    "Recordings",
    "UserError",
    "as_vectors",
    "compute_features",
    "load",
    "score",
    "threads",
]


def load(path: str | PathLike[str]) -> Recordings | Model:
    """An archive as `Recordings`, which stay on disk until used, or a model file as a `Model`."""
    if read_header(Path(path)).kind in ARCHIVE_TYPES:
        return Recordings.of_archive(open_archive(Path(path)))
    return Model(path)
