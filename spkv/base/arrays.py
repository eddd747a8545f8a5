"""The array type, and the letters in which comments give shapes.

T frames          D feature or vector dimensions    C mixture components
N recordings      M speaker models                  R rank of a subspace
"""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Array = NDArray[Any]
Sums = TypeVar("Sums", bound="DataclassInstance")


def add_fields(first: Sums, second: Sums) -> Sums:
    """Add two accumulators of one dataclass, field by field."""
    names = (field.name for field in fields(first))
    return replace(first, **{name: getattr(first, name) + getattr(second, name) for name in names})


def first_non_finite(values: Array) -> int | None:
    """The first row that holds NaN or infinity."""
    flat = values.reshape(-1)
    with np.errstate(all="ignore"):
        if np.isfinite(flat @ flat):  # one quick pass settles the usual case
            return None
    bad_rows = np.flatnonzero(~np.isfinite(values.reshape(len(values), -1)).all(axis=1))
    return int(bad_rows[0]) if len(bad_rows) else None
