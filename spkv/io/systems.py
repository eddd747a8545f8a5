"""From a SYSTEM argument and the archive that it is to read, to a `System`."""

from dataclasses import dataclass
from pathlib import Path

from spkv.gmm.defaults import BEAM
from spkv.io.header import Header, read_header
from spkv.io.keys import derive_key, previous_key, require_key
from spkv.io.models import load_model
from spkv.io.subspaces import load_fishervoice, require_input, require_jfa_input, require_room
from spkv.io.ubm import load_ubm
from spkv.scoring.cosine import CosineSystem
from spkv.scoring.fishervoice import FishervoiceSystem
from spkv.scoring.jfa import LinearJfaSystem
from spkv.scoring.plda import PldaSystem
from spkv.scoring.svm import SvmSystem
from spkv.scoring.system import System
from spkv.subspace.fishervoice import Fishervoice
from spkv.subspace.jfa import Jfa
from spkv.subspace.plda import Plda
from spkv.subspace.svm import SvmBackground

COSINE = "cosine"


@dataclass(frozen=True)
class SystemOptions:
    relevance: float = 16.0  # GMM-UBM enrolment
    top_c: int = 12  # frame scoring; the customary 5 costs GFT up to 0.4 points of EER
    beam: float = BEAM  # whatever reads frames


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
    from spkv.scoring.frames import GmmUbmSystem  # LLVM is slow to load

    ubm = load_ubm(header.path)
    data.require_kind("features")
    ubm.require_features(data)
    return GmmUbmSystem(ubm.gmm, options.top_c, options.beam, options.relevance), data.key


def _load_jfa(header: Header, data: Header, options: SystemOptions) -> tuple[System, str]:
    data.require_kind("features", "statistics")
    require_key(data, header, previous_key(header.key) if data.kind == "features" else header.key)
    jfa, _ = load_model(header.path, Jfa)
    require_room(jfa.ubm, jfa.joint_rank, header.path)
    if data.kind == "statistics":
        return LinearJfaSystem(jfa), header.key
    from spkv.scoring.jfa_frames import FrameJfaSystem  # LLVM again

    return FrameJfaSystem(jfa, options.top_c, options.beam), header.key


def _load_fishervoice(header: Header, data: Header, _: SystemOptions) -> tuple[System, str]:
    return FishervoiceSystem(load_fishervoice(header.path, data)), header.key


def _load_svm(header: Header, data: Header, _: SystemOptions) -> tuple[System, str]:
    background = load_model(header.path, SvmBackground)[0]
    require_jfa_input(background.space.jfa, header, data)
    return SvmSystem(background), header.key


def _load_plda(header: Header, data: Header, _: SystemOptions) -> tuple[System, str]:
    require_input(header, data, "vectors")
    return PldaSystem(load_model(header.path, Plda)[0]), header.key


_LOADERS = {
    "gmm": _load_gmm_ubm,
    "gft": _load_gmm_ubm,
    Jfa.KIND: _load_jfa,
    Fishervoice.KIND: _load_fishervoice,
    SvmBackground.KIND: _load_svm,
    Plda.KIND: _load_plda,
}
