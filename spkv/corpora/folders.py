"""A corpus that is a folder of audio: SPEAKER/FILE or SPEAKER/SITTING/.../FILE."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from spkv.base.errors import UserError, examples, quoted
from spkv.io.datadir import DataDir
from spkv.io.lineage import digest_json

log = logging.getLogger(__name__)

AUDIO = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph", ".aif", ".aiff", ".au", ".caf", ".w64"}
NEEDS_CONVERTING = {".m4a", ".aac", ".mp4", ".wma", ".amr", ".3gp", ".webm"}

_UNLISTABLE = re.compile("[\n\r\ud800-\udfff]")


def read_audio_folder(root: Path, side: str | None = None) -> DataDir:
    """A recording's id is its path within `root`, as in VoxCeleb's lists, with _ for blanks."""
    files = list(_walk(root))
    audio = [parts for parts in files if _suffix(parts) in AUDIO]
    loose = [parts[0] for parts in audio if len(parts) == 1]
    converted = {_stem(parts) for parts in audio}
    foreign = [
        "/".join(parts)
        for parts in files
        if _suffix(parts) in NEEDS_CONVERTING and _stem(parts) not in converted
    ]
    if foreign:
        raise UserError(
            f"{root}: {len(foreign)} files are in a format that spkv cannot read "
            f"({examples(foreign)}); convert each in place, as in: ffmpeg -i a.m4a a.flac"
        )
    if len(audio) == len(loose):
        raise UserError(
            f"{root} has no audio in subfolders ({len(loose)} audio files at its top, "
            f"{len(files) - len(audio)} other files); expected SPEAKER/FILE.wav or "
            "SPEAKER/SITTING/FILE.wav"
        )
    if loose:
        log.warning(f"{len(loose)} files in no speaker's folder are left out: {examples(loose)}")

    data, top = DataDir({}), root.resolve()
    original: dict[str, str] = {}

    def make_id(parts: tuple[str, ...]) -> str:
        text = "/".join(parts)
        name = re.sub(r"\s", "_", unicodedata.normalize("NFC", text))
        if original.setdefault(name, text) != text:
            raise UserError(
                f"{root}: {quoted(text)} and {quoted(original[name])} would both get the id "
                f"{quoted(name)}; rename one"
            )
        return name

    for parts in (parts for parts in audio if len(parts) > 1):
        path = "/".join((str(top), *parts))
        if _UNLISTABLE.search(path):
            raise UserError(f"{quoted(path)} has a line break or is not UTF-8; rename it")
        name = make_id(parts)
        data.wav[name] = f"{path}:{side}" if side else path
        data.utt2spk[name] = make_id(parts[:1])
        # With no folder for sittings, a file is one, together with its copies in other formats.
        data.utt2sitting[name] = make_id(parts[:2] if len(parts) > 2 else _stem(parts))
    return data


def digest_listing(root: Path) -> str:
    """Only the names matter to a data directory; the audio is read when features are made."""
    return digest_json([str(root.resolve()), list(_walk(root))])


def _walk(folder: Path, ancestors: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Paths within `folder`, sorted, through links, without hidden files such as macOS's ._*."""
    if (real := os.path.realpath(folder)) in ancestors:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in (entry for entry in entries if not entry.name.startswith(".")):
        if entry.is_dir():
            yield from ((entry.name, *rest) for rest in _walk(Path(entry), (*ancestors, real)))
        else:
            yield (entry.name,)


def _suffix(parts: tuple[str, ...]) -> str:
    return "." + parts[-1].rpartition(".")[2].lower() if "." in parts[-1] else ""


def _stem(parts: tuple[str, ...]) -> tuple[str, ...]:
    return (*parts[:-1], parts[-1].rpartition(".")[0])
