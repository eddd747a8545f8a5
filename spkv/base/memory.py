"""Refuse work that cannot fit in memory before it starts."""

import os
import resource
from pathlib import Path

from spkv.base.errors import UserError


def memory_limit() -> int:
    """Bytes: the least of physical memory, the container's limit and `ulimit -v`."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def require_memory(needed_bytes: float, purpose: str, remedy: str) -> None:
    if needed_bytes > (limit := memory_limit()):
        raise UserError(
            f"{purpose} needs about {needed_bytes / 1e9:,.1f} GB of memory and the limit here is "
            f"{limit / 1e9:,.1f} GB; {remedy}"
        )
