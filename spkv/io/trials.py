"""Trial lists, held as indices into tables of ids so that ten million trials stay small."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples, quoted
from spkv.io.atomic import atomic_text
from spkv.io.tables import Column, read_table, write_table

LABELS = {"target": True, "tgt": True, "nontarget": False, "imp": False}
VOXCELEB_LABELS = {"1": True, "0": False}


@dataclass(frozen=True)
class Trials:
    model_ids: list[str]  # distinct
    test_ids: list[str]  # distinct
    models: Array  # (trials,) indices into model_ids
    tests: Array  # (trials,) indices into test_ids
    is_target: Array | None = None  # (trials,) bool; None where the list has no labels

    @classmethod
    def from_columns(
        cls, models: Column, tests: Column, is_target: Array | None = None
    ) -> "Trials":
        return cls(models.words, tests.words, models.indices, tests.indices, is_target)

    def columns(self) -> list[Column]:
        return [Column(self.model_ids, self.models), Column(self.test_ids, self.tests)]

    def __len__(self) -> int:
        return len(self.models)

    def name(self, trial: int) -> str:
        return f"{self.model_ids[self.models[trial]]} {self.test_ids[self.tests[trial]]}"

    def names(self, trials: Array) -> str:
        """The first few of `trials`, for a message."""
        return examples([self.name(trial) for trial in trials[:4]])

    def take(self, trials: Array | slice) -> "Trials":
        """Some of the trials, with only the ids that they use."""
        models, tests = (_used(words, indices[trials]) for words, indices in self.columns())
        is_target = None if self.is_target is None else self.is_target[trials]
        return Trials.from_columns(models, tests, is_target)

    def pair_codes(self) -> Array:
        return self.models.astype(np.int64) * len(self.test_ids) + self.tests

    def locate(self, wanted: "Trials") -> Array:
        """The position in this list of each trial in `wanted`, by id; -1 where it is absent."""
        models = positions_in(self.model_ids, wanted.model_ids)[wanted.models]
        tests = positions_in(self.test_ids, wanted.test_ids)[wanted.tests]
        if np.array_equal(models, self.models) and np.array_equal(tests, self.tests):
            return np.arange(len(self))
        if not len(self):
            return np.full(len(wanted), -1)
        sought = np.where((models < 0) | (tests < 0), -1, models * len(self.test_ids) + tests)
        codes = self.pair_codes()
        order, sought_order = np.argsort(codes), np.argsort(sought)
        found = np.empty(len(wanted), np.int64)
        # Searching in sorted order keeps the look-ups in cache.
        found[sought_order] = order[np.searchsorted(codes[order][:-1], sought[sought_order])]
        return np.where(codes[found] == sought, found, -1)


def positions_in(ids: Sequence[str], wanted: Sequence[str]) -> Array:
    """The position in `ids` of each wanted id; -1 where it is absent."""
    position_of = {name: position for position, name in enumerate(ids)}
    return np.array([position_of.get(name, -1) for name in wanted], np.int64)


def read_trials(path: Path) -> Trials:
    """Read `model test [label]` or VoxCeleb's `1|0 model test`."""
    table = read_table(path, (2, 3), "model test [target|nontarget]")
    columns, is_target = list(table.columns), None
    if len(columns) == 3:
        label_last = any(word.lower() in LABELS for word in columns[2].words)
        if label_last or columns[0].words[0] not in VOXCELEB_LABELS:
            is_target = parse_labels(path, columns.pop(), table.lines, LABELS)
        else:
            is_target = parse_labels(path, columns.pop(0), table.lines, VOXCELEB_LABELS)
    models, tests = columns
    trials = Trials.from_columns(models, tests, is_target)
    require_distinct(trials, path)
    return trials


def require_distinct(trials: Trials, path: Path) -> None:
    codes = np.sort(trials.pair_codes())
    if len(repeated := codes[1:][codes[1:] == codes[:-1]]):
        some = [int(np.argmax(trials.pair_codes() == code)) for code in np.unique(repeated)[:4]]
        raise UserError(
            f"{path}: {len(repeated)} of its {len(trials)} trials are repeated "
            f"({trials.names(np.array(some))}); each pair may appear once"
        )


def write_trials(path: Path, trials: Trials) -> None:
    columns = trials.columns()
    if trials.is_target is not None:
        columns.append(Column(["nontarget", "target"], trials.is_target.astype(np.int8)))
    with atomic_text(path) as stream:
        write_table(stream, columns)


def parse_labels(path: Path, column: Column, lines: Array, meaning: dict[str, bool]) -> Array:
    for index, word in enumerate(column.words):
        if word.lower() not in meaning:
            raise UserError(
                f"{path}, line {lines[np.argmax(column.indices == index)]}: unknown label "
                f"{quoted(word)}; expected one of {', '.join(meaning)}"
            )
    return np.array([meaning[word.lower()] for word in column.words])[column.indices]


def _used(ids: list[str], indices: Array) -> Column:
    used = np.bincount(indices, minlength=len(ids)) > 0
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    return Column([ids[index] for index in np.flatnonzero(used)], renumbered[indices])
