"""What other tools' data must pass on its way in."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from spkv.base.arrays import Array, first_non_finite
from spkv.base.errors import UserError, examples, quoted
from spkv.gmm.defaults import MOST_COMPONENTS
from spkv.gmm.model import Gmm
from spkv.io.archive import FeatureArchive

log = logging.getLogger(__name__)

Batch = tuple[list[str], list[Array]]

_ID = re.compile(r"[^\s\x00-\x1f\ud800-\udfff]+")


def checked_batches(
    entries: Iterable[tuple[str, Array]], source: str, skipped: dict[str, str]
) -> Iterator[Batch]:
    """Batches of float32 arrays of one dimension. Empty and non-finite ones go into `skipped`."""
    seen: set[str] = set()
    first: tuple[str, int] | None = None
    ids, arrays, size = [], [], 0
    for name, values in entries:
        if not _ID.fullmatch(name):
            raise UserError(
                f"{source}: the id {quoted(name)} is empty or holds a blank or a control "
                "character, so no list could name it"
            )
        if name in seen:
            raise UserError(f"{source}: {quoted(name)} is there twice; each id may appear once")
        seen.add(name)
        if (
            values.dtype.kind not in "fiu"
            or not values.ndim
            or (values.ndim > 2 and max(values.shape[:-2]) > 1)
        ):
            raise UserError(
                f"{source}: {quoted(name)} is {values.dtype} of shape {values.shape}; "
                "expected a vector or a matrix of numbers"
            )
        if values.dtype.char != "f":
            with np.errstate(all="ignore"):
                values = values.astype(np.float32)
        if not values.size:
            skipped[name] = "empty"
            continue
        first = first or (name, values.shape[-1])
        if values.shape[-1] != first[1]:
            raise UserError(
                f"{source}: {quoted(name)} has {values.shape[-1]} dimensions and "
                f"{quoted(first[0])} has {first[1]}; a matrix has one row for each frame"
            )
        ids.append(name)
        arrays.append(values.reshape(-1, first[1]))
        if (size := size + values.nbytes) >= FeatureArchive.BATCH_BYTES:
            yield from _finite(ids, arrays, skipped)
            ids, arrays, size = [], [], 0
    yield from _finite(ids, arrays, skipped)


def imported_key(name: str, dimension: int) -> str:
    if not re.fullmatch(r"[\w.+-]{1,64}", name):
        raise UserError(
            f"expected a name of up to 64 letters, digits or .+-_, found {quoted(name)}"
        )
    return f"{name}-{dimension}"


def report_skipped(skipped: dict[str, str], source: str, skip_bad: bool) -> None:
    if not skipped:
        return
    message = f"{source}: {len(skipped)} entries are empty or hold NaN or infinity"
    if not skip_bad:
        raise UserError(f"{message}: {examples(skipped)}; --skip-bad leaves them out")
    log.warning(f"{message} and are left out: {examples(skipped)}")


def checked_gmm(gmm: Gmm, source: str) -> Gmm:
    weights, means, variances = gmm.weights, gmm.means, gmm.variances
    agree = means.ndim == 2 and variances.shape == means.shape and weights.shape == means.shape[:1]
    if not (agree and means.size and len(weights) <= MOST_COMPONENTS):
        raise UserError(
            f"{source}: expected weights (C,), means (C, D) and variances (C, D) with C up to "
            f"{MOST_COMPONENTS:,}, found {weights.shape}, {means.shape} and {variances.shape}"
        )
    finite = all(np.isfinite(values).all() for values in (weights, means, variances))
    if not (finite and weights.min() > 0 and variances.min() > 0):
        raise UserError(f"{source}: expected finite means, and positive weights and variances")
    if abs(weights.sum() - 1) > 0.01:
        raise UserError(f"{source}: the weights add up to {weights.sum():.4g}; expected 1")
    return replace(gmm, weights=weights / weights.sum())


def _finite(ids: list[str], arrays: list[Array], skipped: dict[str, str]) -> Iterator[Batch]:
    if ids and first_non_finite(np.concatenate(arrays)) is not None:
        good = [bool(np.isfinite(values).all()) for values in arrays]
        skipped.update((n, "NaN or infinity") for n, ok in zip(ids, good, strict=True) if not ok)
        ids = [name for name, ok in zip(ids, good, strict=True) if ok]
        arrays = [values for values, ok in zip(arrays, good, strict=True) if ok]
    if ids:
        yield ids, arrays
