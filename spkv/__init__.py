"""Speaker-verification experiments in the Kaldi style. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spkv.api import (
        Model,
        Recordings,
        UserError,
        as_vectors,
        compute_features,
        load,
        score,
        threads,
    )

__version__ = "0.1.0"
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


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command line starts without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'spkv' has no attribute {name!r}")
    return getattr(import_module("spkv.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
