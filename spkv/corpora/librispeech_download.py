"""Fetching LibriSpeech's archives from OpenSLR (resource 12) or a mirror of it."""

import hashlib
import logging
import shutil
import tarfile
from collections.abc import Callable, Iterable
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from spkv.base.errors import UserError

log = logging.getLogger(__name__)

OPENSLR = "https://www.openslr.org/resources/12"
MD5_OF_PART = {
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
    "dev-other": "c8d0bcc9cca99d4f8b62fcc847357931",
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "test-other": "fb5a50374b501bb3bac4815ee91d3135",
    "train-clean-100": "2a93770f6d5c6c964bc36631d331a522",
    "train-clean-360": "c0e676e450a7ff2f54aeade5171606fa",
    "train-other-500": "d1a0fd59409feb2c614ce4d30c387708",
}
SMALL_PARTS = ("dev-clean", "dev-other", "test-clean", "test-other")
MEGABYTE = 1_000_000

Progress = Callable[[Iterable[bytes], int, str], Iterable[bytes]]  # items, their number, label


def download_part(part: str, mirror: str, corpus: Path, progress: Progress) -> None:
    """Add a part to the corpus folder, unless it is there. Its folder appears whole, and last."""
    if (corpus / part).exists():
        log.info("%s is already there", corpus / part)
        return
    work, url = corpus / f".{part}.partial", f"{mirror.rstrip('/')}/{part}.tar.gz"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    try:
        if (found := _fetch(url, work / "archive", progress)) != MD5_OF_PART[part]:
            raise UserError(
                f"{url} has MD5 {found}, but {MD5_OF_PART[part]} was expected; "
                "try again, or name another --mirror"
            )
        with tarfile.open(work / "archive", "r|gz") as archive:
            archive.extractall(work, filter="data")
        for table in (work / "LibriSpeech").glob("*.TXT"):
            if not (corpus / table.name).exists():
                table.rename(corpus / table.name)
        (work / "LibriSpeech" / part).rename(corpus / part)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _fetch(url: str, file: Path, progress: Progress) -> str:
    """Save the URL's bytes and return their MD5."""
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with urlopen(url, timeout=60) as response, file.open("wb") as stream:
            megabytes = -(-int(response.headers.get("Content-Length", 0)) // MEGABYTE)
            log.info("downloading %s (%d MB)", url, megabytes)
            for block in progress(iter(lambda: response.read(MEGABYTE), b""), megabytes, "MB"):
                digest.update(block)
                stream.write(block)
    except (URLError, HTTPException, ConnectionError, TimeoutError, ValueError) as error:
        raise UserError(
            f"cannot download {url}: {error}; try again, or name another --mirror"
        ) from None
    return digest.hexdigest()
