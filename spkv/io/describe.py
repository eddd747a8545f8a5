"""What any file or folder holds, as facts in JSON's types."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import h5py

from spkv.base.errors import UserError
from spkv.io.archive import ARCHIVE_TYPES, open_archive
from spkv.io.datadir import read_datadir
from spkv.io.exchange.kaldi_objects import BINARY_MARK, is_gmm_file
from spkv.io.header import Header, damaged, find_header, has_sidecar, is_hdf5, open_hdf5
from spkv.io.lists import read_lines
from spkv.io.scores import read_scores
from spkv.io.trials import Trials, read_trials
from spkv.io.wav_scp import AudioSource

Facts = dict[str, Any]

_TASK_PARTS = ("train", "enroll", "test", "dev/enroll", "dev/test")
_AUDIO_STARTS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"NIST_1A", b"ID3", b"FORM", b".snd")


def describe(path: Path) -> Facts:
    if path.is_dir():
        facts = _folder(path)
    elif not path.is_file():
        raise UserError(f"{path} is not an ordinary file or a folder")
    elif header := find_header(path):
        facts = _own_file(header)
    else:
        facts = _foreign_file(path) or _text(path)
    return {"path": str(path), **facts}


def _own_file(header: Header) -> Facts:
    facts: Facts = {"kind": header.kind}
    notes, lineage = dict(header.notes), header.lineage
    if header.kind in ARCHIVE_TYPES:
        archive = open_archive(header.path)
        facts |= {"entries": len(archive), "first_ids": archive.ids[:3]}
        if header.kind == "features":
            facts["frames"] = int(archive.lengths.sum())
        facts |= {"dimension": archive.entry_shape[-1], "skipped": archive.skipped}
    elif header.kind == "scores":
        facts |= _scores(header.path)
    if is_hdf5(header.path):
        facts["datasets"] = _shapes(header.path)
    return facts | {
        "key": header.key,
        "digest": header.digest,
        "stage": lineage.stage,
        "shard": str(lineage.shard),
        "spkv_version": lineage.version,
        "options": lineage.options,
        "parents": lineage.parents,
        "notes": notes,
        "commands": list(lineage.history),
    }


def _shapes(path: Path) -> dict[str, list[int]]:
    shapes = {}

    def note(name: str, node: object) -> None:
        if isinstance(node, h5py.Dataset) and node.shape and name != "skipped":
            shapes[name] = list(node.shape)

    with open_hdf5(path)[0] as file:
        try:
            file.visititems(note)
        except (OSError, RuntimeError, KeyError, ValueError):
            raise damaged(path) from None
    return shapes


def _scores(path: Path) -> Facts:
    scores = read_scores(path)
    facts = {"kind": "scores", **_counts(scores.trials)}
    if len(scores.values):
        facts |= {"lowest": float(scores.values.min()), "highest": float(scores.values.max())}
    return facts | {"fallback_trials": int(scores.is_fallback.sum())}


def _trials(path: Path) -> Facts:
    trials = read_trials(path)
    facts = {"kind": "trials", **_counts(trials)}
    return facts if trials.is_target is None else facts | {"targets": int(trials.is_target.sum())}


def _counts(trials: Trials) -> Facts:
    return {"trials": len(trials), "models": len(trials.model_ids), "tests": len(trials.test_ids)}


def _folder(folder: Path) -> Facts:
    if (folder / "wav.scp").exists():
        data = read_datadir(folder)
        facts: Facts = {"kind": "data directory", "recordings": len(data.ids)}
        counted = {
            "speakers": set((data.model2spk or data.utt2spk).values()),
            "models": data.spk2utt or data.model2spk,
            "sittings": set(data.utt2sitting.values()),
            "channels": set(data.utt2channel.values()),
        }
        facts |= {name: len(members) for name, members in counted.items() if members}
        return facts | {"recordings_by_gender": dict(Counter(data.genders().values()))}
    if (folder / "trials").is_file():
        parts = {name: _folder(folder / name) for name in _TASK_PARTS if (folder / name).is_dir()}
        for part in parts.values():
            for name in ("kind", "recordings_by_gender", "hint"):
                part.pop(name, None)
        return _trials(folder / "trials") | {"kind": "a recipe's DATA", "parts": parts}
    if (folder / "scores").is_dir():
        systems = sorted(path.stem for path in (folder / "scores").glob("*.txt"))
        return {"kind": "experiment", "systems": systems}
    hint = "if it has a subfolder of audio for each speaker, 'spkv make-data' lists them"
    return {"kind": "folder", "entries": sum(1 for _ in folder.iterdir()), "hint": hint}


def _foreign_file(path: Path) -> Facts | None:
    with path.open("rb") as stream:
        start = stream.read(512)
    if start.startswith(_AUDIO_STARTS) or path.suffix.lower() == ".mp3":
        return _audio(path)
    after_id = start.partition(b" ")[2].lstrip(b" ")
    if is_gmm_file(path):
        kind, specifier = "Kaldi diagonal GMM", f"gmm:{path}"
    elif start.startswith(b"\x93NUMPY") or (start.startswith(b"PK") and path.suffix == ".npz"):
        kind, specifier = "NumPy file", str(path)
    elif after_id.startswith((BINARY_MARK, b"[ ", b"[\n", b"[\r")):
        kind, specifier = "Kaldi archive", f"ark:{path}"
    else:
        return None
    return {"kind": kind, "hint": f"'spkv copy {specifier} OUT.h5' imports it"}


def _audio(path: Path) -> Facts:
    from spkv.io.audio_decoder import open_decoder  # libsndfile is slow to load

    try:
        with open_decoder(AudioSource(str(path))) as audio:
            seconds = round(audio.length / audio.rate, 3)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return {
        "kind": "audio",
        "sample_rate": audio.rate,
        "channels": audio.channels,
        "seconds": seconds,
    }


def _text(path: Path) -> Facts:
    first = [line for _, line in islice(read_lines(path), 3)]
    readers: list[Callable[[Path], Facts]] = [_trials, _scores]
    # Two columns could be any list, so only the name can tell that they are trials.
    if first and (len(first[0].split()) == 3 or "trials" in path.name):
        for reader in readers:
            with suppress(UserError):
                facts = reader(path)
                if reader is _scores:
                    edited = has_sidecar(path)
                    facts["hint"] = "edited since spkv wrote it" if edited else "it has no header"
                return facts
    widths = Counter(len(line.split()) for _, line in read_lines(path))
    is_config = first and all(line.startswith(("--", "#")) for line in first)
    return {
        "kind": "configuration" if is_config else "list",
        "lines": widths.total(),
        "fields": sorted(widths),
        "first_lines": first,
    }
