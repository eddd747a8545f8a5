"""Models on disk. A model is a frozen dataclass with a `KIND`; its field names are the file format.

Arrays and tuples of strings are datasets, numbers and strings are scalar datasets, embedded
models are groups, a tuple of models is a group of groups `0`, `1`, ..., and None is left out.
"""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import h5py
import numpy as np
import xxhash

from spkv.base.arrays import Array, first_non_finite
from spkv.base.errors import UserError
from spkv.io.header import Header, create_hdf5, damaged, open_hdf5
from spkv.io.lineage import Lineage

Model = TypeVar("Model")


def save_model(
    path: Path, model: Any, key: str, lineage: Lineage, notes: dict[str, Any] | None = None
) -> None:
    """Write `model`, which reads data with the compatibility key `key`."""
    kind = kind_of(type(model))
    with create_hdf5(path, kind) as file:
        for name, value in _datasets(model):
            if not _is_finite(value):
                raise UserError(f"{path} was not written: training gave non-finite {name}")
            file[name] = value.astype(h5py.string_dtype()) if value.dtype.kind == "U" else value
        header = Header(path, kind, key, model_digest(model), lineage, notes or {})
        file.attrs.update(header.to_attributes())


def load_model(path: Path, model_type: type[Model]) -> tuple[Model, Header]:
    file, header = open_hdf5(path)
    with file:
        header.require_kind(kind_of(model_type))
        try:
            model = _read(file, model_type, path)
        except (AttributeError, IndexError, KeyError, OSError, TypeError, ValueError):
            raise damaged(path) from None
    # The compiled loops trust a model's shapes.
    if model_digest(model) != header.digest:
        raise damaged(path)
    return model, header


def kind_of(model_type: type) -> str:
    """Accumulators and checkpoints have no KIND of their own."""
    return getattr(model_type, "KIND", "work")


def model_digest(model: Any) -> str:
    """The digest in the model's header; an embedded model gives the same as its own file."""
    digest = xxhash.xxh3_128()
    for name, value in _datasets(model):
        digest.update(f"{name}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value).data)
    return digest.hexdigest()


def _is_finite(value: Array) -> bool:
    return value.dtype.kind != "f" or first_non_finite(np.atleast_1d(value)) is None


def _datasets(value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _datasets(getattr(value, field.name), f"{name}/{field.name}")
    elif isinstance(value, tuple) and value and not isinstance(value[0], str):
        for index, member in enumerate(value):
            yield from _datasets(member, f"{name}/{index}")
    elif isinstance(value, np.generic):  # as it will be read back
        yield name, np.asarray(value.item())
    elif value is not None:
        yield name, np.asarray(value, dtype=str if isinstance(value, tuple) else None)


def _read(node: Any, hint: Any, path: Path) -> Any:
    arguments = get_args(hint)
    if NoneType in arguments:
        present = tuple(argument for argument in arguments if argument is not NoneType)
        return None if node is None else _read(node, Union[present], path)  # noqa: UP007
    if node is None:
        raise KeyError(hint)
    if isinstance(hint, type) and is_dataclass(hint):
        hints = get_type_hints(hint)
        return hint(**{f.name: _read(node.get(f.name), hints[f.name], path) for f in fields(hint)})
    if isinstance(node, h5py.Group):
        return tuple(_read(node[str(index)], arguments[0], path) for index in range(len(node)))
    if h5py.check_string_dtype(node.dtype):
        return tuple(node.asstr()[()]) if get_origin(hint) is tuple else node.asstr()[()]
    value = node[()]
    if not _is_finite(np.asarray(value)):
        raise UserError(f"{path}: {node.name} holds NaN or infinity; train the model again")
    return value if node.shape else value.item()
