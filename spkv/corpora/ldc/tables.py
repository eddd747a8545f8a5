"""Lines of NIST's and the LDC's tables, and the words that their columns use."""

import logging
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from spkv.base.errors import UserError, quoted
from spkv.io.lists import read_lines

log = logging.getLogger(__name__)

GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}
PHONES = {
    **dict.fromkeys(["regular_phone", "stnd", "standard", "land", "landline"], "landline"),
    **dict.fromkeys(["cordless_phone", "cord", "cordless"], "cordless"),
    **dict.fromkeys(["cellphone", "cell", "cellular"], "cellular"),
}
MICROPHONES = {
    **dict.fromkeys(["handset", "hand", "handheld", "hand-held"], "handset"),
    **dict.fromkeys(["headphone", "head", "headset"], "headset"),
    **dict.fromkeys(["earbud", "ear", "ear-bud"], "earbud"),
    **dict.fromkeys(["spkr_phone", "spkr", "speakerphone", "speaker-phone"], "speakerphone"),
}
_ABSENT = re.compile(r"-*|x+|unk|unknown|mix|n/?a|null")
_SEGMENT = re.compile(r"(\w+)(?:\.sph)?(?::([ab]))?", re.ASCII)


@dataclass(slots=True)  # not frozen, which is slow for the longest keys
class Row:
    """A line in lower case. Columns count from 1, as in NIST's descriptions."""

    path: Path
    number: int
    line: str  # as written, for messages
    fields: list[str]

    def __getitem__(self, column: int) -> str:
        return self.fields[column - 1] if column <= len(self.fields) else ""

    def wrong(self, expected: str) -> UserError:
        return UserError(
            f"{self.path}, line {self.number}: expected {expected}, found {quoted(self.line)}"
        )

    def require_width(self, widths: Container[int], expected: str) -> None:
        if len(self.fields) not in widths:
            raise self.wrong(expected)

    def word(self, column: int, *words: str) -> str:
        if self[column] not in words:
            raise self.wrong(f"{' or '.join(words)} in column {column}")
        return self[column]

    def gender(self, column: int) -> str:
        """m, f, or empty where the table says that it is unknown."""
        if self[column] in GENDERS:
            return GENDERS[self[column]]
        return "" if is_absent(self[column]) else self.word(column, "m", "f")

    def speaker(self, column: int) -> str:
        if not (is_absent(self[column]) or re.fullmatch(r"[a-z]?[0-9]+", self[column])):
            raise self.wrong(f"a speaker's PIN in column {column}")
        return mixer_speaker(self[column])

    def model(self, column: int) -> str:
        return self[column].upper()

    def segment(self, text: str, sided: bool) -> tuple[str, str]:
        """(segment, side) from `abcd.sph:a`, or from `abcd.sph` where no side is expected."""
        match = _SEGMENT.fullmatch(text)
        if not match or (sided and not match[2]):
            raise self.wrong(f"a segment such as abcd.sph{':A' if sided else ''}")
        return match[1], match[2] if sided else ""

    def handset(self, phone: int, microphone: int) -> tuple[str, str]:
        for column, known in (phone, PHONES), (microphone, MICROPHONES):
            if self[column] not in known:
                _note_unknown(self.path, column, self[column])
        return PHONES.get(self[phone], ""), MICROPHONES.get(self[microphone], "")


def read_rows(
    path: Path, separator: str | None = None, may_be_empty: bool = False
) -> Iterator[Row]:
    """The lines that are not comments. `separator` is a regular expression; blanks by default."""
    split = re.compile(separator).split if separator else str.split
    count = 0
    for number, line in read_lines(path):
        if text := line.partition("#")[0].strip().lower():
            count += 1
            yield Row(path, number, line, split(text))
    if not (count or may_be_empty):
        raise UserError(f"{path} is empty (0 entries); copy it from the release again")


def read_csv_rows(path: Path) -> Iterator[Row]:
    """The lines of a comma-separated table, without quotes or padding."""
    for row in read_rows(path, ","):
        if any(fields := [field.strip(" \t\"'") for field in row.fields]):
            yield Row(path, row.number, row.line, fields)


def is_absent(word: str) -> bool:
    return bool(_ABSENT.fullmatch(word))


def mixer_speaker(pin: str) -> str:
    """All four years draw on the Mixer collections, whose PINs name one person throughout. The
    prefix keeps them apart from Switchboard's PINs and from model ids, which are numbers too."""
    return "" if is_absent(pin) else f"mixer-{pin}"


@cache
def _note_unknown(path: Path, column: int, word: str) -> None:
    if not is_absent(word):
        log.warning("%s, column %d: %s is no known handset type", path, column, quoted(word))
