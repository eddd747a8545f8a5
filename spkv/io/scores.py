"""Score files: Kaldi's `model test score` lines, or HDF5 where the name ends in .h5.

A text file's header goes beside it, in NAME.json. It tells fusion and evaluation which system
made the scores and which trials have a fallback score. NIST's submission format is read too.
"""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.io.atomic import STANDARD_STREAM, atomic_text
from spkv.io.header import (
    Header,
    create_hdf5,
    damaged,
    find_header,
    has_sidecar,
    is_hdf5,
    open_hdf5,
    read_header,
    refuse_other_content,
    refuse_other_kind,
    sidecar_of,
)
from spkv.io.lineage import Lineage, digest_bytes, digest_json
from spkv.io.tables import Column, read_table, write_table
from spkv.io.trials import Trials, parse_labels, require_distinct

if TYPE_CHECKING:
    import h5py

FITTED_NOTES = ("fitted_models", "fitted_tests")
RATIOS_NOTE = "log_ratios"  # as the model has it: on one scale with their like, but not calibrated
_SCORE_LINE = r"\S+\s+\S+\s+-?\d+\.\d+(e[-+]\d+)?"  # a whole number might be an id


@dataclass(frozen=True)
class Scores:
    trials: Trials  # without labels
    values: Array  # (trials,) float64
    system: str = ""  # the key of the system and its normalisation; empty for other tools' files
    # A trial has a fallback score if its model or its test is named here.
    fallback_models: frozenset[str] = frozenset()
    fallback_tests: frozenset[str] = frozenset()
    notes: dict[str, Any] = field(default_factory=dict)
    accepted: Array | None = None  # (trials,) bool: the decisions of a NIST submission

    @property
    def is_fallback(self) -> Array:
        """(trials,) bool."""
        models, tests = self.trials.columns()
        return _ids_among(self.fallback_models, *models) | _ids_among(self.fallback_tests, *tests)

    @property
    def is_fitted(self) -> Array:
        """(trials,) bool: a fusion behind the score was fitted on both the model and the test."""
        models, tests = self.trials.columns()
        fitted_models, fitted_tests = (set(self.notes.get(name, ())) for name in FITTED_NOTES)
        return _ids_among(fitted_models, *models) & _ids_among(fitted_tests, *tests)

    def aligned(self, path: Path, trials: Trials, trials_path: Path) -> "Scores":
        """The scores of `trials`, in their order."""
        positions = align_scores(self, path, trials, trials_path)
        return replace(
            self,
            trials=replace(trials, is_target=None),
            values=self.values[positions],
            accepted=None if self.accepted is None else self.accepted[positions],
        )


def write_scores(path: Path, scores: Scores, lineage: Lineage) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(scores.values))):
        raise UserError(f"{len(bad)} trials score NaN or infinity: {scores.trials.names(bad)}")
    notes = scores.notes | {
        "fallback_models": sorted(scores.fallback_models),
        "fallback_tests": sorted(scores.fallback_tests),
    }
    if path.suffix == ".h5":
        with create_hdf5(path, "scores") as file:
            digest = _write_datasets(file, scores)
            header = Header(path, "scores", scores.system, digest, lineage, notes)
            file.attrs.update(header.to_attributes())
        return
    refuse_other_kind(path, "scores")
    if path != STANDARD_STREAM and not has_sidecar(path):
        refuse_other_content(path, "scores", _SCORE_LINE)
        refuse_other_content(sidecar_of(path), f"the header of {path}")
    with atomic_text(path) as stream:
        write_table(stream, scores.trials.columns(), scores.values)
        if path != STANDARD_STREAM:
            stream.flush()
            digest = digest_bytes(Path(stream.name))
            header = Header(path, "scores", scores.system, digest, lineage, notes)
            with atomic_text(sidecar_of(path)) as sidecar:
                json.dump(header.to_attributes(), sidecar, indent=1)


def read_scores(path: Path) -> Scores:
    header = find_header(path)
    if header:
        header.require_kind("scores")
        if not path.stat().st_size:  # a shard can be empty
            return Scores(Trials([], [], *np.empty((2, 0), np.int32)), np.empty(0), header.key)
    plain = _read_datasets(path) if is_hdf5(path) else _read_lines(path)
    require_distinct(plain.trials, path)
    if header is None:
        return plain
    notes = dict(header.notes)
    fallback = (frozenset(notes.pop(name, ())) for name in ("fallback_models", "fallback_tests"))
    return Scores(plain.trials, plain.values, header.key, next(fallback), next(fallback), notes)


def read_aligned(paths: Sequence[Path], trials: Trials, trials_path: Path) -> list[Scores]:
    return [read_scores(path).aligned(path, trials, trials_path) for path in paths]


def align_scores(scores: Scores, scores_path: Path, trials: Trials, trials_path: Path) -> Array:
    """The position in `scores` of each trial, joined by id. Further scores are ignored."""
    positions = scores.trials.locate(trials)
    if len(missing := np.flatnonzero(positions < 0)):
        flipped = Trials(trials.test_ids, trials.model_ids, trials.tests, trials.models)
        swapped = int((scores.trials.locate(flipped)[missing] >= 0).sum())
        raise UserError(
            f"{len(missing)} of the {len(trials)} trials in {trials_path} "
            f"({trials.names(missing)}) are missing from the {len(scores.trials)} in {scores_path} "
            f"({scores.trials.names(np.arange(len(scores.trials))[:1])})"
            + (f"; {swapped} are there with model and test swapped" if swapped else "")
        )
    return positions


def require_replaceable(path: Path, stage: str) -> None:
    """Where a stage's inputs vary in number, a forgotten OUT makes the last input the output."""
    if not (path.is_file() and path.stat().st_size):
        return
    with suppress(OSError, KeyError, TypeError, ValueError):
        if is_hdf5(path):
            made_by = read_header(path).lineage.stage
        else:  # even if the scores were damaged since
            made_by = json.loads(sidecar_of(path).read_bytes())["stage"]
        if made_by == stage:
            return
    raise UserError(
        f"{path} exists and {stage} did not make it; name the output last, or delete it"
    )


def _ids_among(names: Collection[str], ids: list[str], indices: Array) -> Array:
    if not names:
        return np.zeros(len(indices), bool)
    return np.array([name in names for name in ids], bool)[indices]


def _read_lines(path: Path) -> Scores:
    table = read_table(path, (3, 8, 9), "model test score", ends_in_number=True)
    if len(table.columns) == 2:
        return Scores(Trials.from_columns(table.columns[0], table.columns[1]), table.numbers)
    # NIST's submission: four fields of the task, model, segment, side (not in 2004), decision.
    models, *test_parts, decisions = table.columns[4:]
    trials = Trials.from_columns(models, _nist_test_ids(test_parts))
    accepted = parse_labels(path, decisions, table.lines, {"t": True, "f": False})
    return Scores(trials, table.numbers, accepted=accepted)


def _nist_test_ids(parts: list[Column]) -> Column:
    """`segment-side` in lower case, as the importers name recordings."""
    names = [[word.lower() for word in part.words] for part in parts]
    shape = [len(words) for words in names]
    codes = np.ravel_multi_index([part.indices for part in parts], shape)
    distinct, indices = np.unique(codes, return_inverse=True)
    words = (np.array(n)[i] for n, i in zip(names, np.unravel_index(distinct, shape), strict=True))
    ids, folded = np.unique(list(map("-".join, zip(*words, strict=True))), return_inverse=True)
    return Column(ids.tolist(), folded[indices].astype(np.int32))


def _write_datasets(file: "h5py.File", scores: Scores) -> str:
    import h5py

    trials, content = scores.trials, xxhash.xxh3_128()
    file["model_ids"] = np.array(trials.model_ids, h5py.string_dtype())
    file["test_ids"] = np.array(trials.test_ids, h5py.string_dtype())
    for name, values in ("models", trials.models), ("tests", trials.tests), ("data", scores.values):
        file[name] = values
        content.update(np.ascontiguousarray(values).data)
    return digest_json([content.hexdigest(), trials.model_ids, trials.test_ids])


def _read_datasets(path: Path) -> Scores:
    with open_hdf5(path)[0] as file:
        try:
            model_ids, test_ids = (file[n].asstr()[()].tolist() for n in ("model_ids", "test_ids"))
            trials = Trials(model_ids, test_ids, file["models"][()], file["tests"][()])
            values = file["data"][()].astype(np.float64)
        except (KeyError, OSError, TypeError, ValueError, AttributeError):
            raise damaged(path) from None
    for ids, indices in trials.columns():
        shaped = indices.dtype.kind == "i" and indices.shape == values.shape == (values.size,)
        if not (shaped and ((indices >= 0) & (indices < len(ids))).all()):
            raise damaged(path)
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise UserError(f"{path}: {len(bad)} trials score NaN or infinity: {trials.names(bad)}")
    return Scores(trials, values)
