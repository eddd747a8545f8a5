"""Kaldi's tables: an archive (ark) holds the entries, and a script (scp) says where they are."""

import re
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader
from itertools import groupby
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple, cast

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.io.atomic import STANDARD_STREAM, atomic_path, atomic_text
from spkv.io.exchange import kaldi_objects as objects
from spkv.io.exchange.numpy_files import read_npy
from spkv.io.exchange.specifiers import Specifier
from spkv.io.lists import read_keyed, read_lines

Entry = tuple[str, Array]

BUFFER_BYTES = 1 << 15
WRITE_BYTES = 1 << 18

_SPAN = r"(?::|[0-9]{1,9}:[0-9]{1,9})"
_LOCATION = re.compile(rf"(.*?)(?::([0-9]{{1,18}}))?(?:\[({_SPAN}(?:,{_SPAN})?)\])?", re.DOTALL)
# Kaldi lets a range of rows end this far past the matrix, as rounded segment times make it do.
_ROWS_OF_SLACK = 3


class ScriptLine(NamedTuple):
    name: str
    number: int
    source: str  # a file, or a command that ends in |
    offset: int
    spans: str


@contextmanager
def open_input(path: Path, command: str = "") -> Iterator[BufferedReader]:
    """A file, standard input, or the output of a command that must succeed."""
    if not command:
        source = sys.stdin.fileno() if path == STANDARD_STREAM else path
        with open(source, "rb", buffering=BUFFER_BYTES) as stream:  # noqa: PTH123
            yield cast(BufferedReader, stream)
        return
    with _shell(command, stdout=subprocess.PIPE) as process:
        yield cast(BufferedReader, process.stdout)


@contextmanager
def open_output(target: Specifier) -> Iterator[IO[bytes]]:
    if target.command:
        with _shell(target.command, stdin=subprocess.PIPE) as process:
            yield cast(IO[bytes], process.stdin)
    elif target.path == STANDARD_STREAM:
        yield sys.stdout.buffer
    else:
        with atomic_path(target.path) as temporary, temporary.open("wb", WRITE_BYTES) as stream:
            yield stream


def read_ark(source: Specifier) -> Iterator[Entry]:
    with open_input(source.path, source.command) as stream:
        place = "first entry"
        try:
            while token := objects.read_token(stream):
                name = token.decode("utf-8-sig")
                place = f"entry {quoted(name)}"
                yield name, (values := objects.read_object(stream))
                place = f"after entry {quoted(name)}"
                if values.ndim == 1 and stream.peek(1)[:1] != b"\n":  # a binary vector
                    ids, rows = objects.read_vector_run(stream)
                    yield from zip(map(bytes.decode, ids), rows, strict=True)
        except (objects.Malformed, UnicodeError) as error:
            cause = "the id is not UTF-8 text" if isinstance(error, UnicodeError) else error
            raise UserError(f"{source}, {place}: {cause}; is this a whole Kaldi archive?") from None


def read_script(source: Specifier) -> list[ScriptLine]:
    with ExitStack() as stack:
        path = source.path
        if source.command:
            spool = stack.enter_context(NamedTemporaryFile(suffix=".scp"))
            with open_input(path, source.command) as stream:
                spool.writelines(stream)
            spool.flush()
            path = Path(spool.name)
        entries = read_keyed(path, "recording archive:offset")
    return [ScriptLine(name, line, *_locate(place)) for name, (line, place) in entries.items()]


def files_of_script(path: Path) -> set[str]:
    """What the lines name, without the checks of `read_script`."""
    return {_locate(line.split(maxsplit=1)[-1])[0] for _, line in read_lines(path)}


def _locate(location: str) -> tuple[str, int, str]:
    file, _, offset = location.rpartition(":")
    if file and offset.isascii() and offset.isdigit() and len(offset) <= 18:  # the pattern is slow
        return file, int(offset), ""
    file, offset, spans = cast(re.Match[str], _LOCATION.fullmatch(location)).groups()
    return file, int(offset or 0), spans or ""


def read_scripted(
    script: Specifier, lines: Collection[ScriptLine], allow_commands: bool
) -> Iterator[Entry]:
    if not allow_commands and (piped := [line for line in lines if line.source.endswith("|")]):
        raise UserError(
            f"{script}, line {piped[0].number}: {quoted(piped[0].source)} is a command "
            f"({len(piped)} entries are); read them, then give --allow-commands"
        )
    line = None
    try:
        for source, run in groupby(lines, lambda line: line.source):
            with ExitStack() as stack:
                stream = None
                for line in run:
                    if source.endswith("|"):
                        with open_input(STANDARD_STREAM, source[:-1]) as pipe:
                            values = objects.read_object(pipe)
                    elif source.endswith(".npy"):
                        values = read_npy(Path(source))
                    else:
                        stream = stream or stack.enter_context(Path(source).open("rb"))
                        stream.seek(line.offset)
                        values = objects.read_object(stream)
                    yield line.name, _cut(values, line.spans) if line.spans else values
    except (objects.Malformed, OSError) as error:
        assert line is not None
        cause = error.strerror if isinstance(error, OSError) else error
        if isinstance(error, FileNotFoundError) and not line.source.startswith("/"):
            cause = f"{cause} (relative paths start from the working directory)"
        raise UserError(
            f"{script}, line {line.number}: {quoted(line.name)} in {line.source}: {cause}"
        ) from None


def write_ark(target: Specifier, entries: Iterable[Entry], compress: bool) -> None:
    """Write an archive, and its script if the specifier names one."""
    encode: Callable[[Array], bytes] = objects.encode_compressed
    if not compress:
        encode = lambda values: objects.encode_array(values, not target.text)  # noqa: E731
    mark = b"" if target.text else objects.BINARY_MARK
    position, ark = 0, str(target.path)
    with ExitStack() as stack:
        script = stack.enter_context(atomic_text(target.script)) if target.script else None
        with open_output(target) as stream:
            for name, values in entries:
                position += stream.write(f"{name} ".encode())
                if script:
                    script.write(f"{name} {ark}:{position}\n")
                position += stream.write(mark + encode(values))
            if script and target.script and target.script != STANDARD_STREAM:
                script.flush()
                stream.flush()
                # A kill between the two renames must not leave old offsets into the new archive.
                target.script.resolve().unlink(missing_ok=True)


def _cut(values: Array, spans: str) -> Array:
    """Apply `first:last` or `first:last,first:last`, whose ends are included."""
    for axis, span in enumerate(spans.split(",")):
        if span == ":":
            continue
        first, last = map(int, span.split(":"))
        slack = 0 if axis else _ROWS_OF_SLACK
        if values.ndim != 2 or not first <= last < values.shape[axis] + slack:
            raise objects.Malformed(f"the range [{spans}] does not fit its shape {values.shape}")
        values = values[first : last + 1] if axis == 0 else values[:, first : last + 1]
    return values


@contextmanager
def _shell(
    command: str, stdin: int | None = None, stdout: int | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """With pipefail, so that a failure early in a pipeline does not pass for a short table."""
    process = subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", command], stdin=stdin, stdout=stdout
    )
    pipe = cast(IO[bytes], process.stdin or process.stdout)
    try:
        yield process
        pipe.close()
    except BrokenPipeError:
        raise UserError(f"the command {quoted(command)} stopped reading its input") from None
    except BaseException:
        process.terminate()
        raise
    finally:
        with suppress(BrokenPipeError):
            pipe.close()
        status = process.wait()
    if status:
        raise UserError(f"the command {quoted(command)} failed with status {status}")
