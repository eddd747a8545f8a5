"""Trial lists, held as indices into tables of ids so that ten million trials stay small."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples, quoted
from spkv.io.lists import read_blocks, write_rows, wrong_line

LABELS = {"target": True, "tgt": True, "nontarget": False, "imp": False}
VOXCELEB_LABELS = {"1": True, "0": False}


@dataclass(frozen=True)
class Trials:
    model_ids: list[str]  # distinct
    test_ids: list[str]  # distinct
    models: Array  # (trials,) indices into model_ids
    tests: Array  # (trials,) indices into test_ids
    is_target: Array | None = None  # (trials,) bool; None where the list has no labels

    def __len__(self) -> int:
        return len(self.models)

    def name(self, trial: int) -> str:
        return f"{self.model_ids[self.models[trial]]} {self.test_ids[self.tests[trial]]}"

    def names(self, trials: Array) -> str:
        """The first few of `trials`, for a message."""
        return examples([self.name(trial) for trial in trials[:4]])

    def take(self, trials: Array | slice) -> "Trials":
        """Some of the trials, with only the ids that they use."""
        used_models, models = np.unique(self.models[trials], return_inverse=True)
        used_tests, tests = np.unique(self.tests[trials], return_inverse=True)
        return Trials(
            [self.model_ids[index] for index in used_models],
            [self.test_ids[index] for index in used_tests],
            models.astype(np.int32),
            tests.astype(np.int32),
            None if self.is_target is None else self.is_target[trials],
        )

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


class Vocabulary:
    """Numbers the distinct words of a column as blocks of it arrive."""

    def __init__(self) -> None:
        self._number_of: defaultdict[str, int] = defaultdict(count().__next__)
        self._blocks: list[Array] = []

    def add(self, words: list[str]) -> None:
        numbers = map(self._number_of.__getitem__, words)
        self._blocks.append(np.fromiter(numbers, np.int32, len(words)))

    def finish(self) -> tuple[list[str], Array]:
        return list(self._number_of), np.concatenate(self._blocks)


def read_columns(
    path: Path, widths: Sequence[int], layout: str
) -> Iterator[tuple[list[list[str]], Array]]:
    """Yield (columns, line numbers) for blocks of a table. All lines have one of `widths`."""
    width = 0
    for first, block in read_blocks(path):
        # With a mark for each line's end, one split and a stride check the whole block.
        words, num_lines = block.replace("\n", " \0 ").split(), block.count("\n")
        stride = width + 1
        if len(words) == num_lines * stride and words[width::stride].count("\0") == num_lines:
            if width:
                yield [words[i::stride] for i in range(width)], first + np.arange(num_lines)
            continue
        rows = {n: row for n, line in enumerate(block.split("\n"), first) if (row := line.split())}
        for number, row in rows.items():
            width = width or len(row)
            if len(row) not in widths:
                raise wrong_line(path, number, layout, " ".join(row))
            if len(row) != width:
                raise UserError(
                    f"{path}, line {number}: {len(row)} fields, but earlier lines have {width}"
                )
        if rows:
            yield list(map(list, zip(*rows.values(), strict=True))), np.array(list(rows))
    if not width:
        raise UserError(f"{path} is empty (0 trials); expected lines of '{layout}'")


def read_trials(path: Path) -> Trials:
    """Read `model test [label]` or VoxCeleb's `1|0 model test`."""
    vocabularies = [Vocabulary() for _ in range(3)]
    line_numbers = []
    for block, numbers in read_columns(path, (2, 3), "model test [target|nontarget]"):
        line_numbers.append(numbers.astype(np.int32))
        for vocabulary, words in zip(vocabularies, block, strict=False):
            vocabulary.add(words)
    columns = [vocabulary.finish() for vocabulary in vocabularies[: len(block)]]
    lines = np.concatenate(line_numbers)
    is_target = None
    if len(columns) == 3:
        label_last = any(word.lower() in LABELS for word in columns[2][0])
        if label_last or columns[0][0][0] not in VOXCELEB_LABELS:
            is_target = _parse_labels(path, *columns.pop(), lines, LABELS)
        else:
            is_target = _parse_labels(path, *columns.pop(0), lines, VOXCELEB_LABELS)
    (model_ids, models), (test_ids, tests) = columns
    trials = Trials(model_ids, test_ids, models, tests, is_target)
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
    columns = [
        np.array(trials.model_ids, object)[trials.models],
        np.array(trials.test_ids, object)[trials.tests],
    ]
    if trials.is_target is not None:
        columns.append(np.array(["nontarget", "target"], object)[trials.is_target.astype(int)])
    write_rows(path, zip(*columns, strict=True))


def _parse_labels(
    path: Path, words: list[str], indices: Array, lines: Array, meaning: dict[str, bool]
) -> Array:
    for index, word in enumerate(words):
        if word.lower() not in meaning:
            raise UserError(
                f"{path}, line {lines[np.argmax(indices == index)]}: unknown label "
                f"{quoted(word)}; expected one of {', '.join(meaning)}"
            )
    return np.array([meaning[word.lower()] for word in words])[indices]
