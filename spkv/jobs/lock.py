"""One run at a time in an experiment folder."""

import fcntl
import logging
from pathlib import Path

from spkv.base.errors import UserError

log = logging.getLogger(__name__)


def claim(descriptor: int, folder: Path) -> None:
    """Lock a file that the calling shell holds open.

    The lock belongs to the open file, not to this process, so it lasts until the shell and all
    its steps have ended, however they end.
    """
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"another run is using {folder}; wait for it, or name another experiment folder"
        ) from None
    except OSError as error:
        log.warning(f"cannot lock {folder} ({error.strerror}); start only one run in it at a time")
