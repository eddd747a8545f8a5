"""Score files: Kaldi's `model test score` lines, or HDF5 where the name ends in .h5.

A text file's header goes beside it, in NAME.json. It tells fusion and evaluation which system
made the scores and which trials have a fallback score.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import h5py
import numpy as np
import xxhash

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.io.atomic import STANDARD_STREAM, atomic_text
from spkv.io.header import (
    Header,
    create_hdf5,
    damaged,
    find_header,
    is_hdf5,
    open_hdf5,
    refuse_other_kind,
    sidecar_of,
)
from spkv.io.lineage import Lineage, digest_bytes, digest_json
from spkv.io.trials import Trials, Vocabulary, read_columns, require_distinct

LINES_PER_WRITE = 1 << 16


@dataclass(frozen=True)
class Scores:
    trials: Trials  # without labels
    values: Array  # (trials,) float64
    system: str = ""  # the key of the system and its normalisation; empty for other tools' files
    # A trial has a fallback score if its model or its test is named here.
    fallback_models: frozenset[str] = frozenset()
    fallback_tests: frozenset[str] = frozenset()
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def is_fallback(self) -> Array:
        """(trials,) bool."""
        models = np.array([name in self.fallback_models for name in self.trials.model_ids], bool)
        tests = np.array([name in self.fallback_tests for name in self.trials.test_ids], bool)
        return models[self.trials.models] | tests[self.trials.tests]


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
    with atomic_text(path) as stream:
        _write_lines(stream, scores)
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
    trials, values = _read_datasets(path) if is_hdf5(path) else _read_lines(path)
    require_distinct(trials, path)
    if header is None:
        return Scores(trials, values)
    notes = dict(header.notes)
    fallback = (frozenset(notes.pop(name, ())) for name in ("fallback_models", "fallback_tests"))
    return Scores(trials, values, header.key, next(fallback), next(fallback), notes)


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


def _write_lines(stream: TextIO, scores: Scores) -> None:
    trials = scores.trials
    model_ids, test_ids = np.array(trials.model_ids, object), np.array(trials.test_ids, object)
    for start in range(0, len(trials), LINES_PER_WRITE):
        block = slice(start, start + LINES_PER_WRITE)
        columns = [model_ids[trials.models[block]], test_ids[trials.tests[block]]]
        cells = np.stack([*columns, scores.values[block].astype(object)], axis=1)
        stream.write("%s %s %.8g\n" * len(cells) % tuple(cells.ravel().tolist()))


def _read_lines(path: Path) -> tuple[Trials, Array]:
    models, tests, blocks = Vocabulary(), Vocabulary(), []
    for (model_words, test_words, words), lines in read_columns(path, (3,), "model test score"):
        models.add(model_words)
        tests.add(test_words)
        try:
            values = np.array(words, np.float64)
        except ValueError:
            values = np.array([_number_or_nan(word) for word in words])
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            raise UserError(
                f"{path}, line {lines[bad[0]]}: expected 'model test score' with a finite score "
                f"such as -1.25, found {quoted(words[bad[0]])}"
            )
        blocks.append(values)
    (model_ids, model_indices), (test_ids, test_indices) = models.finish(), tests.finish()
    return Trials(model_ids, test_ids, model_indices, test_indices), np.concatenate(blocks)


def _number_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def _write_datasets(file: h5py.File, scores: Scores) -> str:
    trials, content = scores.trials, xxhash.xxh3_128()
    file["model_ids"] = np.array(trials.model_ids, h5py.string_dtype())
    file["test_ids"] = np.array(trials.test_ids, h5py.string_dtype())
    for name, values in ("models", trials.models), ("tests", trials.tests), ("data", scores.values):
        file[name] = values
        content.update(np.ascontiguousarray(values).data)
    return digest_json([content.hexdigest(), trials.model_ids, trials.test_ids])


def _read_datasets(path: Path) -> tuple[Trials, Array]:
    with open_hdf5(path)[0] as file:
        try:
            model_ids, test_ids = (file[n].asstr()[()].tolist() for n in ("model_ids", "test_ids"))
            trials = Trials(model_ids, test_ids, file["models"][()], file["tests"][()])
            values = file["data"][()].astype(np.float64)
        except (KeyError, OSError, TypeError):
            raise damaged(path) from None
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise UserError(f"{path}: {len(bad)} trials score NaN or infinity: {trials.names(bad)}")
    return trials, values
