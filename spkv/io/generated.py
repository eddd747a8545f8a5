"""Folders of generated audio and lists, which appear whole or not at all.

Each keeps an inventory of its files. Only a folder that holds nothing else is ever replaced, so
a mistyped output cannot destroy a corpus.
"""

import fcntl
import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples
from spkv.io.lineage import digest_bytes, digest_json

INVENTORY = ".inventory.json"


@dataclass(frozen=True)
class Draft:
    """A folder that is being written in `path` and will become `final`."""

    path: Path
    final: Path

    def write_audio(self, name: str, samples: Array, rate: int, coding: str = "PCM_16") -> str:
        """Write samples in [-1, 1] as a WAV file, and return its entry for wav.scp."""
        file = Path("audio", f"{name}.wav")
        (self.path / file).parent.mkdir(parents=True, exist_ok=True)
        # Through memory: libsndfile syncs each file that it closes, and hides why a write failed.
        encoded = io.BytesIO()
        soundfile.write(encoded, to_pcm(samples), rate, coding, format="WAV")
        (self.path / file).write_bytes(encoded.getbuffer())
        return str(self.final / file)


def to_pcm(samples: Array) -> Array:
    return np.rint(np.clip(samples * 32768, -32767, 32767)).astype(np.int16)


@contextmanager
def generate_folder(out: Path) -> Iterator[Draft]:
    """Yield a draft that replaces `out` if the block succeeds."""
    final = out.resolve()
    _require_replaceable(out)
    work = final.with_name(f".{final.name}.partial")
    work.mkdir(parents=True, exist_ok=True)
    with (work / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another process is writing {out}; wait for it to end") from None
        except OSError:
            pass  # NFS may have no locks
        try:
            for leftover in ("new", "old"):
                shutil.rmtree(work / leftover, ignore_errors=True)
            (work / "new").mkdir()
            yield Draft(work / "new", final)
            (work / "new" / INVENTORY).write_text(json.dumps(_files_in(work / "new")))
            _require_replaceable(out)
            with suppress(FileNotFoundError):
                final.rename(work / "old")
            (work / "new").rename(final)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def digest_generated(folder: Path) -> str:
    """The lists by their bytes, and the audio, which is far larger, by its size."""
    files = {name: folder / name for name in _files_in(folder)}
    return digest_json(
        {n: p.stat().st_size if p.suffix == ".wav" else digest_bytes(p) for n, p in files.items()}
    )


def _files_in(folder: Path) -> list[str]:
    walk = ((os.path.relpath(parent, folder), names) for parent, _, names in os.walk(folder))
    return sorted(f"{parent}/{name}".removeprefix("./") for parent, names in walk for name in names)


def _require_replaceable(out: Path) -> None:
    own = [INVENTORY]
    with suppress(FileNotFoundError, ValueError, TypeError):
        own += json.loads((out / INVENTORY).read_bytes())
    if others := sorted(set(_files_in(out)) - set(map(str, own))):
        raise UserError(
            f"{out} would be replaced, but holds {len(others)} files that were not generated with "
            f"it ({examples(others)}); name a new folder, or move them"
        )
