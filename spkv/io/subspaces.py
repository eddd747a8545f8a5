"""Subspace models on disk, each checked against the data that it is to read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.memory import require_memory
from spkv.base.parallel import parallel_map
from spkv.gmm.model import Gmm
from spkv.io.archive import Archive
from spkv.io.header import Header, read_header
from spkv.io.keys import derive_key, require_key
from spkv.io.lists import read_map
from spkv.io.models import load_model, model_digest
from spkv.subspace.fishervoice import Fishervoice
from spkv.subspace.ivector import IvectorExtractor
from spkv.subspace.jfa import Jfa
from spkv.subspace.posterior import BATCH_BYTES, BATCH_SIZE, working_bytes
from spkv.subspace.sessions import group_by_label


def read_speakers(archive: Archive[Any], utt2spk: Path) -> list[Array]:
    """The positions in `archive` of each speaker's recordings."""
    return group_by_label(archive.labels(read_map(utt2spk, "recording speaker"), utt2spk))


def batch_bytes(archive: Archive[Any]) -> int:
    """Large batches of statistics, since each reads through the whole model; and few factors,
    which may become supervectors."""
    return min(BATCH_BYTES, BATCH_SIZE * int(archive.entry_bytes.max(initial=1)))


def collect_vectors(convert: Callable[[Any], Array], archive: Archive[Any]) -> Array:
    """`convert` of every batch, in one array."""
    vectors, batches = np.empty(0), archive.batch_slices(batch_bytes(archive))
    converted = parallel_map(lambda positions: convert(archive.read(positions)), batches)
    for positions, batch in zip(batches, converted, strict=True):
        if positions.start == 0:
            vectors = np.empty((len(archive), batch.shape[1]), np.float32)
        vectors[positions] = batch
    return vectors


def load_jfa(path: Path, data: Header) -> tuple[Jfa, Header]:
    jfa, header = load_model(path, Jfa)
    require_jfa_input(jfa, header, data)
    return jfa, header


def load_fishervoice(path: Path, data: Header) -> Fishervoice:
    model, header = load_model(path, Fishervoice)
    if model.jfa:
        require_jfa_input(model.jfa, header, data)
    else:
        require_input(header, data, "vectors")
    return model


def require_input(model: Header, data: Header, kind: str) -> None:
    data.require_kind(kind)
    require_key(data, model)


def require_jfa_input(jfa: Jfa, model: Header, data: Header) -> None:
    """What is built on a JFA reads its statistics, or the factors extracted from them."""
    data.require_kind("statistics", "vectors")
    if data.kind == "vectors":
        require_key(data, model, derive_key(model.key, Jfa.KIND, model_digest(jfa)))
    else:
        require_key(data, model)
        require_room(jfa.ubm, jfa.joint_rank, model.path)


def require_room(ubm: Gmm, rank: int, path: Path) -> None:
    remedy = "use fewer --threads, or train a smaller model"
    require_memory(working_bytes(ubm, rank), f"{path}, of rank {rank},", remedy)


def load_extractor(
    path: Path, data: Header, supervector: str | None = None
) -> tuple[Callable[[Any], Array], str]:
    """The function from a batch of `data` to vectors, and the key of those vectors."""
    header = read_header(path)
    header.require_kind(IvectorExtractor.KIND, Jfa.KIND, Fishervoice.KIND)
    key = derive_key(header.key, header.kind.removesuffix("-extractor"), header.digest)
    if header.kind == Jfa.KIND:
        jfa, _ = load_jfa(path, data)
        if supervector is None:
            return jfa.factors, key
        key = derive_key(header.key, f"{supervector}-supervector", header.digest)
        return partial(jfa.supervectors, kind=supervector), key
    if supervector:
        raise UserError(f"--supervector needs a JFA model, and {path} holds {header.kind}")
    if header.kind == Fishervoice.KIND:
        return load_fishervoice(path, data).extract, key
    require_input(header, data, "statistics")
    extractor, _ = load_model(path, IvectorExtractor)
    require_room(extractor.ubm, extractor.loadings.shape[2], path)
    return extractor.extract, key
