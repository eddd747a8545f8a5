"""Choosing some of a data directory's recordings."""

import logging
from collections.abc import Iterable
from pathlib import Path

from spkv.base.errors import UserError
from spkv.io.datadir import DataDir, read_datadir
from spkv.io.lineage import digest_json

log = logging.getLogger(__name__)


def speakers_of(data: DataDir) -> set[str]:
    """The people. Where model2spk exists, the second column of utt2spk may hold models."""
    return {data.model2spk.get(name, name) for name in data.utt2spk.values()}.union(
        data.model2spk.values()
    )


def shared_recordings(data: DataDir, other: DataDir) -> list[str]:
    """The recordings of `data` whose speaker or whose audio is in `other` too."""
    speakers, audio = speakers_of(other), {_audio(other, name) for name in other.ids}
    return [n for n in data.ids if data.utt2spk.get(n) in speakers or _audio(data, n) in audio]


def exclude(data: DataDir, folders: Iterable[Path]) -> DataDir:
    """Leave out the speakers and the recordings of other data directories."""
    for folder in folders:
        other = read_datadir(folder)
        if not (data.utt2spk and speakers_of(other)):
            raise UserError(f"--exclude {folder}: both it and the input need utt2spk")
        # By id too: a file that two releases share has two paths, and may have two PINs.
        barred = set(shared_recordings(data, other)) | set(other.ids).intersection(data.ids)
        if len(barred) == len(data.ids):
            raise UserError(f"--exclude {folder} leaves none of the {len(barred)} recordings")
        speakers = {data.utt2spk[name] for name in barred}
        log.info("%s excludes %d recordings of %d speakers", folder, len(barred), len(speakers))
        data = data.subset(name for name in data.ids if name not in barred)
    return data


def sample_speakers(
    data: DataDir, fewest: int, most: int | None, num_speakers: int | None, seed: int
) -> list[str]:
    """Up to `most` recordings each, of up to `num_speakers` a gender who have `fewest` or more.

    Each id draws its own lot, so the choice does not depend on the order of the lists.
    """

    def lot(name: str) -> str:
        return digest_json([seed, name])

    genders = data.genders()
    groups: dict[str, dict[str, list[str]]] = {}
    for name, speaker in data.utt2spk.items():
        groups.setdefault(genders.get(name, ""), {}).setdefault(speaker, []).append(name)
    chosen = []
    for gender, recordings in groups.items():
        eligible = [speaker for speaker, names in recordings.items() if len(names) >= fewest]
        if num_speakers and len(eligible) < num_speakers:
            kind = f"speakers of gender {gender}" if gender else "speakers"
            log.warning("only %d %s qualify, of %d wanted", len(eligible), kind, num_speakers)
        for speaker in sorted(eligible, key=lot)[:num_speakers]:
            chosen += sorted(recordings[speaker], key=lot)[:most]
    return chosen


def describe(data: DataDir) -> str:
    speakers = speakers_of(data)
    return f"{len(data.ids)} recordings" + (f" of {len(speakers)} speakers" if speakers else "")


def _audio(data: DataDir, name: str) -> tuple[object, ...]:
    source, *part = data.segments[name] if data.segments else (name,)
    return (data.wav[str(source)], *part)
