"""Kaldi's text lists: one entry a line, fields parted by blanks, in any order."""

import logging
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from spkv.base.errors import UserError, examples, quoted
from spkv.io.atomic import STANDARD_STREAM, atomic_text

log = logging.getLogger(__name__)

LONGEST_LINE = 1 << 20  # characters


def read_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, whole lines that each end in a newline).

    This is the one place where a user's bytes become text.
    """
    source = sys.stdin.fileno() if path == STANDARD_STREAM else path
    number, unfinished = 1, ""
    try:
        with open(source, encoding="utf-8-sig") as stream:  # noqa: PTH123
            while chunk := stream.read(LONGEST_LINE):
                text = unfinished + chunk.replace("\ufeff", "")  # `cat` leaves marks inside
                if "\0" in chunk:
                    raise UnicodeError
                if len(text.partition("\n")[0]) > LONGEST_LINE:
                    raise UserError(
                        f"{path}, line {number}: longer than the limit of {LONGEST_LINE:,} "
                        "characters; is this the right file?"
                    )
                end = text.rfind("\n") + 1
                unfinished = text[end:]
                if end:
                    yield number, text[:end]
                    number += text.count("\n")
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text; if it is a list, save it as UTF-8") from None
    if unfinished:
        yield number, unfinished + "\n"


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, stripped line) for each line that is not blank."""
    for first, block in read_blocks(path):
        for number, line in enumerate(block.split("\n"), first):
            if stripped := line.strip():
                yield number, stripped


def wrong_line(path: Path, number: int, expected: str, line: str) -> UserError:
    return UserError(
        f"{path}, line {number}: expected '{expected}' parted by blanks, found {quoted(line)}"
    )


def read_keyed(path: Path, layout: str) -> dict[str, tuple[int, str]]:
    """Map each line's first field to (line number, rest of the line).

    `layout` names the fields for messages, as in "recording path". Refuses an empty list, a
    repeated id and a line with nothing after its id.
    """
    entries: dict[str, tuple[int, str]] = {}
    repeats: dict[str, int] = {}
    for number, line in read_lines(path):
        key, *rest = line.split(maxsplit=1)
        if not rest:
            raise wrong_line(path, number, layout, line)
        if key in entries:
            repeats.setdefault(key, number)
        else:
            entries[key] = (number, rest[0])
    if repeats:
        key, number = next(iter(repeats.items()))
        raise UserError(
            f"{path}, line {number}: {quoted(key)} is already on line {entries[key][0]}; each id "
            f"may appear once, and {len(repeats)} repeated: {examples(repeats)}"
        )
    if not entries:
        raise UserError(f"{path} is empty (0 entries); expected lines of '{layout}'")
    return entries


def read_map(path: Path, layout: str) -> dict[str, str]:
    """A two-column list such as utt2spk, with `layout` "recording speaker"."""
    entries = read_keyed(path, layout)
    for key, (number, value) in entries.items():
        if len(value.split()) != 1:
            raise wrong_line(path, number, layout, f"{key} {value}")
    return {key: value for key, (_, value) in entries.items()}


def read_groups(path: Path, layout: str = "model recording...") -> dict[str, list[str]]:
    """A list such as spk2utt. A member may be in several groups, but only once in each."""
    groups = {}
    for key, (number, rest) in read_keyed(path, layout).items():
        groups[key] = members = rest.split()
        if len(set(members)) != len(members):
            twice = Counter(members).most_common(1)[0][0]
            raise UserError(f"{path}, line {number}: {quoted(twice)} is named twice")
    return groups


def read_genders(path: Path) -> dict[str, str]:
    """spk2gender, with every value as `m` or `f`."""
    spellings = {"m": "m", "male": "m", "f": "f", "female": "f"}
    genders = {}
    for speaker, (number, gender) in read_keyed(path, "speaker m|f").items():
        if gender.lower() not in spellings:
            raise wrong_line(path, number, "speaker m|f", f"{speaker} {gender}")
        genders[speaker] = spellings[gender.lower()]
    return genders


def read_ids(path: Path) -> list[str]:
    """The distinct values of the first column, so that wav.scp, utt2spk or trials can serve."""
    ids = list(dict.fromkeys(line.split(maxsplit=1)[0] for _, line in read_lines(path)))
    if not ids:
        raise UserError(f"{path} is empty (0 entries); expected one id a line")
    return ids


def require_some(
    wanted: Collection[str],
    source: Path,
    known: Collection[str],
    place: Path,
    skipped: Collection[str] = (),
) -> None:
    """Refuse a list `source` that names nothing in `place`, and warn of ids that `place` lacks."""
    if not any(name in known for name in wanted):
        left_out = sum(name in skipped for name in wanted)
        raise UserError(
            f"none of the {len(wanted)} ids in {source} ({examples(wanted, 1)}) is among the "
            f"{len(known)} in {place} ({examples(known, 1)})"
            + (f"; {left_out} were skipped as bad" if left_out else "")
        )
    if absent := [name for name in wanted if name not in known and name not in skipped]:
        log.warning(f"{len(absent)} ids in {source} are not in {place}: {examples(absent)}")


def write_rows(path: Path, rows: Iterable[Sequence[str]]) -> None:
    with atomic_text(path) as stream:
        stream.writelines(" ".join(row) + "\n" for row in rows)
