"""From a SYSTEM argument and the archive that it is to read, to a `System`."""

from dataclasses import dataclass
from pathlib import Path

from spkv.io.header import Header, read_header
from spkv.io.keys import derive_key
from spkv.io.ubm import load_ubm
from spkv.scoring.cosine import CosineSystem
from spkv.scoring.system import System

COSINE = "cosine"


@dataclass(frozen=True)
class SystemOptions:
    relevance: float = 16.0  # GMM-UBM enrolment
    top_c: int = 5  # frame scoring


def load_system(source: Path | str, data: Header, options: SystemOptions) -> tuple[System, str]:
    """The system, and the key of the models that it enrols from `data` or can score against it.

    Refuses data that the system cannot read.
    """
    if source == COSINE:
        data.require_kind("vectors")
        return CosineSystem(), f"{data.key}/{COSINE}"
    header = read_header(Path(source))
    header.require_kind(*_LOADERS)
    system, data_key = _LOADERS[header.kind](header, data, options)
    return system, derive_key(data_key, header.kind, header.digest)


def _load_gmm_ubm(header: Header, data: Header, options: SystemOptions) -> tuple[System, str]:
    from spkv.scoring.frames import GmmUbmSystem  # numba is slow to import

    ubm = load_ubm(header.path)
    data.require_kind("features")
    ubm.require_features(data)
    return GmmUbmSystem(ubm.gmm, options.top_c, options.relevance), data.key


_LOADERS = {"gmm": _load_gmm_ubm, "gft": _load_gmm_ubm}
