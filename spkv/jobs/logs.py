"""The logs of steps and jobs."""

from collections import deque
from pathlib import Path

from spkv.base.errors import UserError

TAIL_LINES = 12


def failure(what: str, log: Path) -> UserError:
    """An error that shows how a log ends."""
    if not log.exists():
        return UserError(f"{what} before it could write {log}")
    with log.open(encoding="utf-8", errors="replace") as lines:
        tail = "".join(f"\n  {line.rstrip()}" for line in deque(lines, TAIL_LINES))
    return UserError(f"{what}; the end of {log}:{tail}")
