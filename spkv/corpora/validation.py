"""Checks that take seconds, for faults that would otherwise show after hours."""

import logging
from dataclasses import replace
from pathlib import Path

from spkv.base.errors import UserError, examples
from spkv.base.parallel import parallel_map
from spkv.corpora.selection import describe, shared_recordings
from spkv.io.audio import read_audio
from spkv.io.datadir import DataDir, read_datadir, require_among
from spkv.io.lists import read_ids
from spkv.io.plan import read_task
from spkv.io.wav_scp import AudioSource, read_sources

log = logging.getLogger(__name__)

_GLIMPSE = 0.01  # seconds


def check_lists(folder: Path) -> list[Path]:
    """Check a data directory, or a recipe's whole DATA folder. Returns the data directories."""
    if (folder / "wav.scp").exists() or not (folder / "trials").exists():
        _read(folder)
        return [folder]
    train = _read(folder / "train")
    if not train.utt2spk:
        raise UserError(f"{folder / 'train'} has no utt2spk; training needs the speakers")
    for path in sorted(folder.glob("lists/[!.]*")):
        require_among(read_ids(path), path, train.utt2spk, folder / "train/utt2spk")
    checked = [folder / "train"]
    for task_folder in [folder, *folder.glob("dev")]:
        task = read_task(task_folder)
        parts = {task_folder / "enroll": task.enroll, task_folder / "test": task.test}
        for place, part in parts.items():
            log.info("%s: %s", place, describe(part))
            if shared := shared_recordings(train, part):
                raise UserError(
                    f"{len(shared)} recordings in {folder / 'train'} ({examples(shared)}) share "
                    f"their speaker or their audio with {place}, which flatters the results; "
                    "remove them with 'spkv subset-data --exclude'"
                )
        checked += parts
    return checked


def check_audio(folder: Path, decode: bool, tolerated_share: float, allow_commands: bool) -> None:
    def fault(source: AudioSource) -> str:
        try:
            read_audio(source if decode else _glimpse(source), allow_commands=allow_commands)
        except UserError as error:
            return str(error)
        return ""

    sources = read_sources(folder)
    checked = {name: s for name, s in sources.items() if allow_commands or not s.is_command}
    if commands := len(sources) - len(checked):
        log.warning("%s: %d commands were not tried; --allow-commands runs them", folder, commands)
    faults = zip(checked, parallel_map(fault, checked.values()), strict=True)
    bad = {name: reason for name, reason in faults if reason}
    for name, reason in bad.items():
        log.warning("%s: %s", name, reason)
    if len(bad) > tolerated_share * len(sources):
        raise UserError(
            f"{len(bad)} of the {len(sources)} recordings in {folder} cannot be read "
            f"({examples(bad)}); the reasons are listed above"
        )


def _read(folder: Path) -> DataDir:
    data = read_datadir(folder)
    log.info("%s: %s", folder, describe(data))
    return data


def _glimpse(source: AudioSource) -> AudioSource:
    """A moment of the audio: enough to check the header, the side and a segment's end."""
    if source.end is None:
        return replace(source, end=source.start + _GLIMPSE)
    return replace(source, start=max(source.start, source.end - 1))
