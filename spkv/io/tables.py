"""Text tables of millions of lines, such as trials and scores.

A Python string for every word would take most of an evaluation's time, so words are found and
numbered as arrays of bytes, a block at a time.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.io.lists import read_blocks, wrong_line

LINES_PER_WRITE = 1 << 16
PACKED_BYTES = 128  # longer ids take the slow way; longer numbers are refused
HASH_BITS = 22
# Row n keeps the first n bytes of a packed word.
_MASKS = (np.tri(PACKED_BYTES + 1, PACKED_BYTES, -1, np.uint8) * np.uint8(255)).view(np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


class Column(NamedTuple):
    words: list[str]  # distinct, in order of appearance
    indices: Array  # (rows,) int32


@dataclass(frozen=True)
class Table:
    columns: list[Column]  # all but the numbers
    numbers: Array  # (rows,) the last field, where that was asked for
    lines: Array  # (rows,) line numbers, for messages


def read_table(
    path: Path, widths: Sequence[int], layout: str, *, ends_in_number: bool = False
) -> Table:
    """Every line that is not blank must have the same number of fields, one of `widths`."""
    vocabularies: list[_Vocabulary] = []
    numbers, lines, width = [np.empty(0)], [], 0
    for first, block in read_blocks(path):
        words, fields = _split(block)
        if not len(rows := np.flatnonzero(fields)):
            continue
        if not width:
            width = int(fields[rows[0]])
            vocabularies = [_Vocabulary() for _ in range(min(width, max(widths)) - ends_in_number)]
        if len(odd := rows[fields[rows] != width] if width in widths else rows):
            if (found := fields[odd[0]]) not in widths:
                raise wrong_line(path, first + odd[0], layout, block.split("\n")[odd[0]].strip())
            raise UserError(
                f"{path}, line {first + odd[0]}: {found} fields, but earlier lines have {width}"
            )
        lines.append((first + rows).astype(np.int32))
        for position, vocabulary in enumerate(vocabularies):
            vocabulary.add(words.take(slice(position, None, width)))
        if ends_in_number:
            last = words.take(slice(width - 1, None, width))
            numbers.append(last.as_numbers())
            if len(bad := np.flatnonzero(~np.isfinite(numbers[-1]))):
                raise UserError(
                    f"{path}, line {lines[-1][bad[0]]}: expected '{layout}' with a finite number "
                    f"such as -1.25, found {quoted(last.take(bad[:1]).as_bytes()[0].decode())}"
                )
    if not width:
        raise UserError(f"{path} is empty (0 trials); expected lines of '{layout}'")
    columns = [vocabulary.finish() for vocabulary in vocabularies]
    return Table(columns, np.concatenate(numbers), np.concatenate(lines))


def write_table(stream: TextIO, columns: Sequence[Column], numbers: Array | None = None) -> None:
    """Numbers come last, to eight digits."""
    fields = ["%s"] * len(columns) + ["%.8g"] * (numbers is not None)
    words = [np.array(column.words, object) for column in columns]
    for start in range(0, len(columns[0].indices), LINES_PER_WRITE):
        block = slice(start, start + LINES_PER_WRITE)
        cells = [table[column.indices[block]] for table, column in zip(words, columns, strict=True)]
        if numbers is not None:
            cells.append(numbers[block].astype(object))
        template = (" ".join(fields) + "\n") * len(cells[0])
        stream.write(template % tuple(np.stack(cells, axis=1).ravel().tolist()))


@dataclass(frozen=True)
class _Words:
    text: bytes  # UTF-8 with no zero byte, and PACKED_BYTES of blanks at its end
    starts: Array
    lengths: Array

    def take(self, chosen: Array | slice) -> "_Words":
        return _Words(self.text, self.starts[chosen], self.lengths[chosen])

    def as_bytes(self) -> list[bytes]:
        text, ends = self.text, (self.starts + self.lengths).tolist()
        return [text[start:end] for start, end in zip(self.starts.tolist(), ends, strict=True)]

    def packed(self, at_least: int = 0) -> Array:
        """(words, width) uint64: each word's first bytes, filled up with zeros."""
        lengths = np.minimum(self.lengths, PACKED_BYTES)
        width = max(at_least, (int(lengths.max()) + 7) // 8)
        shape = (len(self.text) - 8 * width + 1,)
        windows = np.ndarray(shape, f"V{8 * width}", self.text, strides=(1,))
        rows = windows[self.starts].view(np.uint64).reshape(-1, width)
        return rows & _MASKS[:, :width].take(lengths, axis=0)

    def as_numbers(self) -> Array:
        """NaN for a word that is no number."""
        packed = self.packed()
        try:
            values = packed.view(f"S{8 * packed.shape[1]}")[:, 0].astype(np.float64)
        except ValueError:
            values = np.array([_number_or_nan(word) for word in self.as_bytes()])
        return np.where(self.lengths > PACKED_BYTES, np.nan, values)


class _Vocabulary:
    """Numbers a column's distinct words: a dictionary, asked only where a hashed guess is wrong."""

    def __init__(self) -> None:
        self._number_of: defaultdict[bytes, int] = defaultdict(count().__next__)
        self._blocks: list[Array] = []
        self._guesses = np.zeros(1 << HASH_BITS, np.int32)  # hash -> the last number seen there
        self._packed = np.zeros((1, 0), np.uint64)  # number -> word

    def add(self, words: _Words) -> None:
        packed = words.packed(at_least=self._packed.shape[1])
        if wider := packed.shape[1] - self._packed.shape[1]:
            self._packed = np.pad(self._packed, ((0, 0), (0, wider)))
        mixed = np.zeros(len(packed), np.uint64)
        for part in packed.T:
            mixed = (mixed ^ (mixed >> np.uint64(32)) ^ part) * _MIXER
        hashes = (mixed >> np.uint64(64 - HASH_BITS)).view(np.int64)
        numbers = self._guesses.take(hashes)
        wrong = words.lengths >= PACKED_BYTES  # packing may have cut these short
        for part, guessed in zip(packed.T, self._packed.take(numbers, axis=0).T, strict=True):
            wrong |= part != guessed
        if len(missed := np.flatnonzero(wrong)):
            numbers[missed] = self._look_up(words.take(missed), packed.take(missed, axis=0))
            self._guesses[hashes[missed]] = numbers[missed]
        self._blocks.append(numbers)

    def _look_up(self, words: _Words, packed: Array) -> Array:
        """Once for each run of one word, since a sorted column is made of long runs."""
        starts_run = words.lengths >= PACKED_BYTES
        starts_run[0] = True
        for part in packed.T:
            starts_run[1:] |= part[1:] != part[:-1]
        found = np.array([self._number_of[word] for word in words.take(starts_run).as_bytes()])
        if len(self._number_of) > len(self._packed):
            self._packed = np.pad(self._packed, ((0, len(self._number_of)), (0, 0)))
        self._packed[found] = packed[starts_run]
        return found[np.cumsum(starts_run) - 1]

    def finish(self) -> Column:
        return Column([word.decode() for word in self._number_of], np.concatenate(self._blocks))


def _split(block: str) -> tuple[_Words, Array]:
    """A block's words, and how many each line has."""
    if not block.isascii():
        block = re.sub(r"[^\S\n]", " ", block)  # such as no-break spaces
    text = b"".join([b" ", block.encode(), b" " * PACKED_BYTES])
    codes = np.frombuffer(text, np.uint8)
    blanks = np.flatnonzero(codes <= ord(" "))
    lengths = np.diff(blanks) - 1  # of the word after each blank, which may be empty
    is_word = lengths > 0
    before_line_ends = np.cumsum(is_word)[codes[blanks[1:]] == ord("\n")]
    words = _Words(text, blanks[:-1][is_word] + 1, lengths[is_word])
    return words, np.diff(before_line_ends, prepend=0)


def _number_or_nan(word: bytes) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
