"""One speaker's side of a telephone call, and data directories made of such sides."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from spkv.base.errors import UserError, examples
from spkv.corpora.ldc.release import Release
from spkv.io.datadir import DataDir, Rows, write_datadir

log = logging.getLogger(__name__)

# Tables do list the odd call that was never shipped. More than this means a forgotten disc.
MISSING_SHARE = 0.02


class Side(NamedTuple):
    """What is not known is empty."""

    segment: str  # the file's name, in lower case, without .sph
    side: str  # a or b; empty where the file has one channel
    speaker: str = ""
    gender: str = ""
    phone: str = ""
    microphone: str = ""

    @property
    def id(self) -> str:
        return f"{self.segment}-{self.side}" if self.side else self.segment


def merge_sides(mentions: Iterable[Side]) -> dict[str, Side]:
    """One side for each id, with every fact on which its mentions agree."""
    by_id: dict[str, set[Side]] = {}
    for side in mentions:
        by_id.setdefault(side.id, set()).add(side)
    return {
        name: Side(*map(agreed, zip(*sides, strict=True))) if len(sides) > 1 else sides.pop()
        for name, sides in by_id.items()
    }


def agreed(values: Iterable[str]) -> str:
    known = set(values) - {""}
    return known.pop() if len(known) == 1 else ""


def identified(mentions: Iterable[Side]) -> list[Side]:
    """The sides that can train a model: those with one speaker, who has one gender."""
    sides = merge_sides(mentions).values()
    genders: dict[str, set[str]] = {}
    for side in sides:
        genders.setdefault(side.speaker, set()).add(side.gender)
    gender_of = {speaker: agreed(found) for speaker, found in genders.items() if speaker}
    if doubtful := [side.id for side in sides if not gender_of.get(side.speaker)]:
        log.warning(
            "left out %d sides whose speaker or gender is unknown or disputed: %s",
            len(doubtful),
            examples(doubtful),
        )
    return [s._replace(gender=gender) for s in sides if (gender := gender_of.get(s.speaker))]


def with_audio(sides: list[Side], release: Release, allow_missing: bool) -> list[Side]:
    present = [side for side in sides if side.segment in release.audio]
    if not sides:
        raise UserError(f"the lists under {release} name no side with a known speaker")
    if missing := len(sides) - len(present):
        absent = {f"{side.segment}.sph": 0 for side in sides if side.segment not in release.audio}
        finding = f"{missing} of {len(sides)} sides have no audio under {release}"
        if not present or (missing > MISSING_SHARE * len(sides) and not allow_missing):
            raise UserError(
                f"{finding} ({examples(absent)}); name every part of the release"
                + (", or go on without them with --allow-missing" if present else "")
            )
        log.warning("%s and are left out: %s", finding, examples(absent))
    return present


def write_sides(
    folder: Path,
    sides: Iterable[Side],
    release: Release,
    models: dict[str, list[Side]] | None = None,
    core: Iterable[str] = (),
) -> None:
    """A data directory. `core` is the ids that belong to the year's core condition."""
    by_id = {side.id: side for side in sorted(sides)}
    data = DataDir(
        wav={
            name: release.audio_path(s.segment) + (f":{s.side.upper()}" if s.side else "")
            for name, s in by_id.items()
        },
        utt2spk={name: s.speaker for name, s in by_id.items()},
        spk2utt={model: [s.id for s in members] for model, members in (models or {}).items()},
        spk2gender={s.speaker: s.gender for s in by_id.values()},
        utt2channel={
            name: f"{s.phone}-{s.microphone}"
            for name, s in by_id.items()
            if s.phone and s.microphone
        },
        model2spk={model: members[0].speaker for model, members in (models or {}).items()},
    )
    others: dict[str, Rows] = {
        "utt2phone": [(name, s.phone) for name, s in by_id.items() if s.phone],
        "utt2microphone": [(name, s.microphone) for name, s in by_id.items() if s.microphone],
        "core": [(name,) for name in sorted(by_id.keys() & core)],
    }
    write_datadir(folder, data, {name: rows or None for name, rows in others.items()})
    log.info(
        "%s: %d sides from %d speakers, %d with phone and microphone type",
        folder,
        len(by_id),
        len(data.spk2gender),
        len(data.utt2channel),
    )
