"""The `spkv` executable: find the stage, run it, and turn failures into one line and a status."""

import gc
import io
import os
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from spkv import __version__
from spkv.base.errors import UserError, quoted, suggestion
from spkv.base.signals import STOPPING
from spkv.cli.catalog import STAGES

if TYPE_CHECKING:
    from spkv.cli.stage import Stage

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Interrupted(KeyboardInterrupt):
    """A signal, raised so that temporary files are removed and jobs are cancelled."""

    def __init__(self, number: int) -> None:
        self.number = number


def main() -> NoReturn:
    # Before NumPy loads: threads come from `parallel_map`, never from BLAS.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    if isinstance(sys.stdout, io.TextIOWrapper):  # lists are UTF-8 in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    # Once it has freed a block this large, glibc reuses smaller ones instead of mapping new pages.
    bytes(16 << 20)
    status = run(sys.argv[1:])
    sys.stderr.flush()
    # Skips the interpreter's slow teardown, in which HDF5 crashes after a failed write.
    os._exit(status)


def run(arguments: list[str]) -> int:
    """Run `spkv ARGUMENTS` in this process and return its exit status."""
    name = arguments[0] if arguments else ""
    try:
        if name in ("", "-h", "--help"):
            print(_overview(), file=sys.stdout if name else sys.stderr, flush=True)
            return 0 if name else 2
        if name == "--version":
            print(f"spkv {__version__}", flush=True)
            return 0
        status = load_stage(name).execute(arguments[1:])
        sys.stdout.flush()
        return status
    except Interrupted as interruption:
        return _fail(name, "interrupted", 128 + interruption.number)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except UserError as error:
        return _fail(name, str(error))
    except OSError as error:
        return _fail(name, f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail(name, "out of memory; use a smaller model or fewer --threads")


def load_stage(name: str) -> "Stage":
    module = "spkv.cli.stages." + name.replace("-", "_")
    if not (name.replace("-", "").isalnum() and find_spec(module)):
        hint = suggestion(name, (stage for group in STAGES.values() for stage in group))
        raise UserError(f"no stage is named {quoted(name)}{hint or '; spkv --help lists them'}")
    return import_module(module).command


def _overview() -> str:
    lines = ["Usage: spkv STAGE [OPTIONS] INPUT... OUTPUT", ""]
    for group, stages in STAGES.items():
        lines += [f"{group}:", *(f"  {name:22}{job}" for name, job in stages.items()), ""]
    return "\n".join([*lines, "'spkv STAGE --help' gives a stage's options and an example."])


def _interrupt(number: int, _frame: FrameType | None) -> None:
    raise Interrupted(number)


def _fail(name: str, message: str, status: int = 1) -> int:
    print(f"spkv {name}: error: {message}", file=sys.stderr)
    return status
