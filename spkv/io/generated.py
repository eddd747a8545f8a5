"""Folders of generated audio and lists, which appear whole or not at all.

Each keeps an inventory. A stage replaces only a folder that it made and that holds nothing else,
so a mistyped output cannot destroy a corpus.
"""

import fcntl
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import soundfile

from spkv import __version__
from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples
from spkv.base.signals import signals_held
from spkv.io.atomic import STANDARD_STREAM
from spkv.io.lineage import digest_bytes, digest_json

INVENTORY = ".inventory.json"


@dataclass(frozen=True)
class Draft:
    """A folder that is being written in `path` and will become `final`."""

    path: Path
    final: Path
    audio: set[str] = field(default_factory=set)  # the files that this run has asked for

    def add_audio(self, name: str, origin: object, rate: int, make: Callable[[], Array]) -> str:
        """Write the 16-bit samples of `make` as a WAV file, and return its entry for wav.scp.

        `origin` is all that decides the samples. Its digest is in the file's name, so a file that
        an unfinished run left is not made again, and wav.scp changes whenever the audio does.
        """
        digest = digest_json([name, origin, rate, __version__])[:16]
        file = f"audio/{digest[:1]}/{re.sub(r'[^A-Za-z0-9-]', '_', name)[:60]}.{digest}.wav"
        self.audio.add(file)
        if not (path := self.path / file).exists():
            # Through memory: libsndfile syncs each file it closes, and hides why a write failed.
            samples, encoded = make(), io.BytesIO()
            with signals_held():
                soundfile.write(encoded, samples, rate, "PCM_16", format="WAV")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.with_suffix(".tmp").write_bytes(encoded.getbuffer())
                path.with_suffix(".tmp").rename(path)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self.final)) from None
        return str(self.final / file)

    def keep(self, entries: Iterable[str]) -> None:
        """Count as asked for the files that `add_audio` gave in another process."""
        self.audio.update(str(Path(entry).relative_to(self.final)) for entry in entries)


@contextmanager
def generate_folder(out: Path, stage: str) -> Iterator[Draft]:
    """Yield a draft that replaces `out` if the block succeeds. Else OUT.checkpoint keeps it."""
    _require_replaceable(out, stage)
    final = out.resolve()
    work = final.with_name(f"{final.name}.checkpoint")
    with _locked(work):
        draft = Draft(work / "new", final)
        draft.path.mkdir(exist_ok=True)
        try:
            yield draft
        except BaseException:
            with suppress(OSError):
                draft.path.rmdir()  # only if empty
            raise
        for name in set(_files_in(draft.path)) - draft.audio:
            if name.startswith("audio/"):
                (draft.path / name).unlink()
        inventory = {"stage": stage, "files": _files_in(draft.path)}
        (draft.path / INVENTORY).write_text(json.dumps(inventory))
        _require_replaceable(out, stage)
        shutil.rmtree(work / "old", ignore_errors=True)
        with suppress(FileNotFoundError):
            final.rename(work / "old")
        draft.path.rename(final)
        shutil.rmtree(work / "old", ignore_errors=True)


def digest_generated(folder: Path) -> str:
    """The lists by their bytes, and the audio, which is far larger, by its names and sizes."""
    files = {name: folder / name for name in _files_in(folder)}
    return digest_json(
        {n: p.stat().st_size if p.suffix == ".wav" else digest_bytes(p) for n, p in files.items()}
    )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make a folder for this process alone, and remove it afterwards if it is empty."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another process is writing {folder}; wait for it to end") from None
        except OSError:
            pass  # NFS may have no locks
        try:
            yield
        finally:
            (folder / "lock").unlink()
            with suppress(OSError):
                folder.rmdir()


def _files_in(folder: Path) -> list[str]:
    walk = ((os.path.relpath(parent, folder), names) for parent, _, names in os.walk(folder))
    return sorted(f"{parent}/{name}".removeprefix("./") for parent, names in walk for name in names)


def _require_replaceable(out: Path, stage: str) -> None:
    if out == STANDARD_STREAM:
        raise UserError("a folder of audio cannot go to standard output; name a folder")
    others = set(_files_in(out))
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        if (inventory := json.loads((out / INVENTORY).read_bytes()))["stage"] == stage:
            others -= {INVENTORY, *inventory["files"]}
    if others:
        raise UserError(
            f"{out} would be replaced, but holds {len(others)} files that {stage} did not write "
            f"({examples(sorted(others, reverse=True))}); name a new folder, or move them"
        )
