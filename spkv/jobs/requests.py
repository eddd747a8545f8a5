"""One process for all of a recipe's steps, since starting Python and loading the compiled code
takes longer than most steps do. recipes/common.sh holds the other end."""

import os
from collections.abc import Callable, Iterator

from spkv.jobs.step import Arguments


def serve(requests: int, replies: int, execute: Callable[[Arguments], int]) -> int:
    """Execute command lines until the shell closes its pipe or one fails, and return that status.

    A request is a count and that many words, each ended by NUL. An empty line answers a success.
    """
    words = _read_words(requests)
    for count in words:
        if status := execute([next(words) for _ in range(int(count))]):
            return status
        os.write(replies, b"\n")
    return 0


def _read_words(descriptor: int) -> Iterator[str]:
    unfinished = b""
    while block := os.read(descriptor, 1 << 16):
        *words, unfinished = (unfinished + block).split(b"\0")
        yield from map(os.fsdecode, words)
