"""Switchboard II Phases 2 and 3, and Switchboard Cellular Part 2."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spkv.base.errors import UserError
from spkv.corpora.ldc.release import Release
from spkv.corpora.ldc.sides import Side, agreed, identified
from spkv.corpora.ldc.tables import GENDERS, Row, read_csv_rows
from spkv.corpora.ldc.task import Corpus

_CALL = re.compile(r"(?:sw_)?([0-9]{5})(?:\.sph)?")
_DAMAGED_CALLS = {"sw_45024"}
# Columns that are off by one still describe half of the sides, and wrongly.
_DESCRIBED_SHARE = 0.75


class Part(NamedTuple):
    name: str
    calls: str  # the table with a line for each call
    pins: int  # its column for side A's PIN; B's PIN and then both genders follow
    numbered: bool  # whether its first column is known to be the call
    phone: str = ""


# By the first digit of the calls' numbers.
_PARTS = {
    "2": Part("Phase 2", "callstat.tbl", 3, numbered=False),
    "3": Part("Phase 3", "callstat.tbl", 4, numbered=True, phone="landline"),
    "4": Part("Cellular 2", "swb_callstats.tbl", 2, numbered=True),
}


def read_switchboard(release: Release) -> Corpus:
    part = _recognise(release)
    genders = _read_genders(release, part)
    sides = identified(
        Side(call, side, f"swb-{pin}" if pin.isdigit() else "", genders.get(pin, ""), part.phone)
        for call, side, pin in _read_calls(release, part)
        if call not in _DAMAGED_CALLS
    )
    described = sum(side.segment in release.audio for side in sides)
    recorded = 2 * sum(bool(_CALL.fullmatch(name)) for name in release.audio)
    if described < _DESCRIBED_SHARE * recorded:
        raise UserError(
            f"the tables under {release} give a PIN and a gender for only {described} of "
            f"{recorded} sides; their columns are not those known for {part.name}"
        )
    return Corpus(sides)


def _recognise(release: Release) -> Part:
    numbers = (match[1] for name in release.audio if (match := _CALL.fullmatch(name)))
    parts = sorted({_PARTS[number[0]] for number in numbers if number[0] in _PARTS})
    if len(parts) != 1:
        found = " and ".join(part.name for part in parts) or "none"
        raise UserError(
            f"expected the calls of one corpus under {release} (sw_2NNNN.sph, sw_3NNNN.sph or "
            f"sw_4NNNN.sph), found {found}"
        )
    return parts[0]


def _read_calls(release: Release, part: Part) -> Iterator[tuple[str, str, str]]:
    """Yield (call, side, PIN). callinfo.tbl comes first, since it states the side."""
    if release.matching("callinfo.tbl"):
        for row in _rows(release, "callinfo.tbl"):
            yield _call(row), row.word(4, "a", "b"), row[3]
    elif part.numbered and release.matching(part.calls):
        for row in _rows(release, part.calls):
            yield _call(row), "a", row[part.pins]
            yield _call(row), "b", row[part.pins + 1]
    else:
        table = part.calls if part.numbered else "callinfo.tbl"
        raise UserError(f"no {table} under {release}; name the folder that holds docs/ too")


def _read_genders(release: Release, part: Part) -> dict[str, str]:
    """The table of speakers decides. The table of calls serves for those whom it lacks."""
    in_calls: dict[str, set[str]] = {}
    for row in _rows(release, part.calls):
        for column in part.pins, part.pins + 1:
            in_calls.setdefault(row[column], set()).add(GENDERS.get(row[column + 2], ""))
    people = [*_rows(release, "spkrinfo.tbl"), *_rows(release, "swb_callsubjects.tbl")]
    stated = {row[1]: GENDERS[row[2]] for row in people if row[2] in GENDERS}
    return {pin: agreed(found) for pin, found in in_calls.items()} | stated


def _rows(release: Release, table: str) -> Iterator[Row]:
    """Each disc may have its own copy of a table, or its own part of it."""
    for path in release.matching(table):
        yield from read_csv_rows(path)


def _call(row: Row) -> str:
    if not (match := _CALL.fullmatch(row[1])):
        raise row.wrong("a call such as sw_20001 in column 1 of a comma-separated table")
    return f"sw_{match[1]}"
