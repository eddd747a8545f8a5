"""Write a file under a temporary name, sync it, and only then give it its own."""

import errno
import glob
import os
import re
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO
from zlib import crc32

from spkv.base.errors import UserError

STANDARD_STREAM = Path("-")
# How often a growing file is looked at, and by how much it must have grown to be synced.
SYNC_SECONDS, SYNC_BYTES = 0.05, 4 << 20


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path} exists and is not an ordinary file; name a file to write")
    target = path.resolve()
    # A long name is shortened, so that the temporary one stays within the usual 255 bytes.
    stem = target.name if len(name := os.fsencode(target.name)) <= 150 else f"{crc32(name):x}"
    prefix = f".{stem}.{socket.gethostname()}."
    temporary = target.with_name(f"{prefix}{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent, prefix)
        # In a container each run may have the same pid, and a checkpoint may link to its leftover.
        temporary.unlink(missing_ok=True)
        temporary.touch()
        with _synced(temporary):
            yield temporary
        temporary.replace(target)
    except (OSError, RuntimeError) as error:
        # HDF5 reports some failed writes as a RuntimeError that quotes the error number.
        quoted_code = re.search(r"errno = (\d+)", str(error))
        code = int(quoted_code[1]) if quoted_code else getattr(error, "errno", None)
        out_of_room = code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if code and (out_of_room or not temporary.exists()):
            raise UserError(f"cannot write {path}: {os.strerror(code)}") from error
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _synced(path: Path) -> Iterator[None]:
    """Sync while the block writes as well as after it, so that the disk works beside the CPU."""
    done = threading.Event()
    failures: list[OSError] = []

    def sync_until_done() -> None:
        synced = 0
        try:
            while not done.wait(SYNC_SECONDS):
                if (size := os.fstat(written.fileno()).st_size) >= synced + SYNC_BYTES:
                    os.fsync(written)
                    synced = size
        except OSError as error:  # the system reports a lost write only once
            failures.append(error)

    with path.open("rb") as written:
        syncing = threading.Thread(target=sync_until_done, daemon=True)
        syncing.start()
        try:
            yield
        finally:
            done.set()
            syncing.join()
        if failures:
            raise failures[0]
        os.fsync(written)


@contextmanager
def atomic_text(path: Path) -> Iterator[TextIO]:
    """A text file that appears whole or not at all; `-` is standard output."""
    if path == STANDARD_STREAM:
        yield sys.stdout
        return
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8") as stream:
        yield stream


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Delete what killed writers of the same output on this host left behind."""
    for leftover in folder.glob(f"{glob.escape(prefix)}*.tmp"):
        try:
            os.kill(int(leftover.name[len(prefix) : -len(".tmp")]), 0)  # only asks if it lives
        except ProcessLookupError:
            leftover.unlink(missing_ok=True)
        except (PermissionError, ValueError, OverflowError):
            continue
