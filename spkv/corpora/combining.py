"""Joining data directories. A speaker id names one person in all of them."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from spkv.base.errors import UserError, examples, quoted
from spkv.io.datadir import DataDir, Segment

log = logging.getLogger(__name__)

Value = TypeVar("Value")


def combine(parts: Mapping[Path, DataDir], reconcile: bool) -> DataDir:
    """With `reconcile`, a repeated id is one recording, and disputed labels cost their recordings.
    Otherwise any disagreement is an error."""

    def join(
        name: str, entries_of: Callable[[DataDir], Mapping[str, Value]]
    ) -> tuple[dict[str, Value], dict[str, Path]]:
        """The first value of each id, and the ids that a later directory disputes."""
        joined: dict[str, Value] = {}
        disputed: dict[str, Path] = {}
        for folder, part in parts.items():
            for key, value in entries_of(part).items():
                if joined.setdefault(key, value) != value:
                    disputed.setdefault(key, folder)
        if disputed and not reconcile:
            key, folder = next(iter(disputed.items()))
            first = next(folder for folder, part in parts.items() if key in entries_of(part))
            raise UserError(
                f"{first / name} and {folder / name} disagree on {quoted(key)}, one of "
                f"{len(disputed)} such ids; rename what is different, or give --reconcile if "
                "equal ids are one recording or person"
            )
        return joined, disputed

    def anywhere(name: str) -> bool:
        return any(getattr(part, name) for part in parts.values())

    for name in "utt2spk", "spk2gender":
        if anywhere(name) and (lacking := [f for f, p in parts.items() if not getattr(p, name)]):
            raise UserError(
                f"{lacking[0]} has no {name}, but other inputs do; add it, or remove theirs"
            )
    utt2spk, two_speakers = join("utt2spk", lambda part: part.utt2spk)
    spk2gender, two_genders = join("spk2gender", lambda part: part.spk2gender)
    data = DataDir(
        join("wav.scp", lambda part: part.wav)[0],
        join("segments", _segments)[0] if anywhere("segments") else {},
        utt2spk,
        _join_models(parts) if anywhere("spk2utt") else {},
        spk2gender,
        join("utt2channel", lambda part: part.utt2channel)[0],
        join("model2spk", _people)[0] if anywhere("model2spk") else {},
        join("utt2sitting", lambda part: part.utt2sitting)[0],
    )
    doubtful = {n: 0 for n in data.ids if n in two_speakers or utt2spk.get(n) in two_genders}
    if doubtful:
        log.warning(
            "left out %d recordings whose speaker or gender is disputed: %s",
            len(doubtful),
            examples(doubtful),
        )
    return data.subset(name for name in data.ids if name not in doubtful)


def _segments(part: DataDir) -> dict[str, Segment]:
    return part.segments or {name: Segment(name, 0.0, -1.0) for name in part.wav}


def _people(part: DataDir) -> dict[str, str]:
    return part.model2spk or {model: model for model in part.models()}


def _join_models(parts: Mapping[Path, DataDir]) -> dict[str, list[str]]:
    models: dict[str, dict[str, None]] = {}
    for part in parts.values():
        for model, names in part.models().items():
            models.setdefault(model, {}).update(dict.fromkeys(names))
    return {model: list(names) for model, names in models.items()}
