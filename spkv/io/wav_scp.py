"""Where a data directory's audio is: Kaldi's wav.scp and segments."""

import math
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from getopt import GetoptError, gnu_getopt
from pathlib import Path
from stat import S_ISREG

from spkv.base.errors import UserError, examples, quoted
from spkv.io.datadir import read_segments
from spkv.io.lineage import digest_json
from spkv.io.lists import read_keyed

_SIDE = re.compile(r"(.+):([A-Za-z])")
_SHELL_SYNTAX = re.compile(r"[|;&$`<>*?()]")
_SHELL_WORD = re.compile(r"""'[^']*'|"[^"]*"|(?:\\.|[^\s|;&<>()])+""")
_TIME_RANGE = re.compile(r"([0-9]+(?:\.[0-9]*)?)?:([0-9]+(?:\.[0-9]*)?)?")


@dataclass(frozen=True)
class AudioSource:
    """One channel of a file, or of what a shell command writes, between two times."""

    location: str  # a path, or the command without its final |
    channel: int | None = None  # from 0, which is side A; None where no side is named
    start: float = 0.0  # seconds
    end: float | None = None
    is_command: bool = False

    @property
    def name(self) -> str:
        """For messages."""
        is_plain = self.location.isprintable() and len(self.location) < 1000
        return self.location if is_plain and not self.is_command else quoted(self.location)

    def stamp(self) -> list[object]:
        """What changes when the audio does: this entry, and the size and time of its files."""
        return [*vars(self).values(), *self.file_stamps()]

    def stored_bytes(self) -> int:
        """0 for a command or a missing file."""
        stamp = None if self.is_command else _size_and_time(self.location)
        return stamp[0] if stamp else 0

    def file_stamps(self) -> list[tuple[int, int] | None]:
        """A command's files are those of its words that name one."""
        if not self.is_command:
            return [_size_and_time(self.location)]
        words = (re.sub(r"\\(.)", r"\1", word) for word in _SHELL_WORD.findall(self.location))
        return [_size_and_time(_unquoted(word)) for word in words]


def parse_source(entry: str) -> AudioSource:
    """What follows the id in wav.scp: `a.wav`, `call.sph:B` or `command |`."""
    if entry.endswith("|"):
        command = entry[:-1].strip()
        return _parse_sph2pipe(command) or AudioSource(command, is_command=True)
    side = _SIDE.fullmatch(entry)
    if side and _size_and_time(entry) is None:
        return AudioSource(_unquoted(side[1]), ord(side[2].upper()) - ord("A"))
    return AudioSource(_unquoted(entry))


def read_sources(data_dir: Path) -> dict[str, AudioSource]:
    """Each id's audio, in the order of `segments` if there is one, else of wav.scp."""
    wav_scp, segments = data_dir / "wav.scp", data_dir / "segments"
    if not wav_scp.exists():
        raise UserError(f"{data_dir} has no wav.scp; expected a file of 'recording path' lines")
    entries = read_keyed(wav_scp, "recording path")
    recordings = {name: parse_source(entry) for name, (_, entry) in entries.items()}
    return _cut_segments(segments, recordings) if segments.exists() else recordings


def digest_sources(data_dir: Path) -> str:
    """For lineage: covers wav.scp, segments and each audio file's size and time, but no labels."""
    return digest_json([[name, source.stamp()] for name, source in read_sources(data_dir).items()])


def refuse_commands(sources: Iterable[AudioSource], data_dir: Path) -> None:
    """Lists get passed around, so a stage runs their commands only under --allow-commands."""
    if commands := dict.fromkeys(source.location for source in sources if source.is_command):
        raise UserError(
            f"{data_dir / 'wav.scp'} has {len(commands)} entries that are shell commands "
            f"({examples(commands, 1)}); if you trust the list, run them with --allow-commands"
        )


def _cut_segments(path: Path, recordings: dict[str, AudioSource]) -> dict[str, AudioSource]:
    segments, cuts = read_segments(path), {}
    if unknown := dict.fromkeys(s.source for s in segments.values() if s.source not in recordings):
        raise UserError(
            f"{path}: {len(unknown)} recordings ({examples(unknown)}) are not among the "
            f"{len(recordings)} in wav.scp ({examples(recordings, 1)})"
        )
    for name, (source, start, end, channel) in segments.items():
        whole = recordings[source]
        stop = whole.end if end == -1 else min(whole.start + end, whole.end or math.inf)
        side = channel if whole.channel is None else whole.channel
        cuts[name] = replace(whole, channel=side, start=whole.start + start, end=stop)
    return cuts


def _parse_sph2pipe(command: str) -> AudioSource | None:
    """The audio that a plain sph2pipe call would give, or None for any other command."""
    if "sph2pipe" not in command or _SHELL_SYNTAX.search(re.sub(r"'[^']*'", "", command)):
        return None
    try:
        program, *arguments = shlex.split(command)
        pairs, (path,) = gnu_getopt(arguments, "pf:c:t:")
    except (ValueError, GetoptError):
        return None
    options = dict(pairs)
    channels = {None: None, "1": 0, "2": 1}
    times = _TIME_RANGE.fullmatch(options.get("-t", ":"))
    if Path(program).name != "sph2pipe" or options.get("-c") not in channels or not times:
        return None
    end = float(times[2]) if times[2] else None
    return AudioSource(path, channels[options.get("-c")], float(times[1] or 0), end)


def _unquoted(path: str) -> str:
    return path[1:-1] if len(path) > 2 and path[0] == path[-1] and path[0] in "'\"" else path


def _size_and_time(name: str) -> tuple[int, int] | None:
    try:
        status = Path(name).stat()
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if S_ISREG(status.st_mode) else None
