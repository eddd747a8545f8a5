"""The array type, and the letters in which comments give shapes.

T frames          D feature or vector dimensions    C mixture components
N recordings      M speaker models                  R rank of a subspace
"""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Array = NDArray[Any]
Sums = TypeVar("Sums", bound="DataclassInstance")


def add_fields(first: Sums, second: Sums) -> Sums:
    """Add two accumulators of one dataclass, field by field."""
    names = (field.name for field in fields(first))
    return replace(first, **{name: getattr(first, name) + getattr(second, name) for name in names})
