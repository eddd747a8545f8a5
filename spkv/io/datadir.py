"""A Kaldi data directory's lists, checked against one another. No audio is opened here."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from spkv.base.errors import UserError, examples, quoted
from spkv.io.atomic import STANDARD_STREAM, atomic_text
from spkv.io.lists import read_genders, read_groups, read_keyed, read_map, wrong_line

Value = TypeVar("Value")
Rows = Iterable[Sequence[str]]


class Segment(NamedTuple):
    source: str  # an id of wav.scp
    start: float  # seconds
    end: float  # seconds; -1 is the end of the audio, as in Kaldi
    channel: int | None = None  # Kaldi's optional last column, from 0


@dataclass(frozen=True)
class DataDir:
    """An absent list is an empty dictionary."""

    wav: dict[str, str]  # wav.scp, each entry as its text
    segments: dict[str, Segment] = field(default_factory=dict)
    utt2spk: dict[str, str] = field(default_factory=dict)
    spk2utt: dict[str, list[str]] = field(default_factory=dict)  # a recording may serve several
    spk2gender: dict[str, str] = field(default_factory=dict)  # of speakers, or of models
    utt2channel: dict[str, str] = field(default_factory=dict)  # may leave recordings out
    model2spk: dict[str, str] = field(default_factory=dict)
    utt2sitting: dict[str, str] = field(default_factory=dict)  # may leave recordings out

    @property
    def ids(self) -> list[str]:
        """The recordings: the segments where there are any, else the entries of wav.scp."""
        return list(self.segments or self.wav)

    def models(self) -> dict[str, list[str]]:
        """Each model's recordings: from spk2utt, else utt2spk, else one model a recording."""
        if self.spk2utt:
            return self.spk2utt
        models: dict[str, list[str]] = {}
        for name in self.ids:
            models.setdefault(self.utt2spk.get(name, name), []).append(name)
        return models

    def genders(self) -> dict[str, str]:
        """Each recording's gender, where its speaker, its model or its own id has one."""
        known = self.spk2gender
        of_model = {
            name: gender
            for model, names in self.spk2utt.items()
            if (gender := known.get(model) or known.get(self.model2spk.get(model, "")))
            for name in names
        }
        return {
            name: gender
            for name in self.ids
            if (gender := known.get(self.utt2spk.get(name, name)) or of_model.get(name))
        }

    def subset(self, ids: Iterable[str]) -> "DataDir":
        """The lists cut down to `ids`, in their own order. A model keeps what is left of it."""
        kept = set(ids).intersection(self.ids)
        segments, utt2spk = _only(self.segments, kept), _only(self.utt2spk, kept)
        spk2utt = {
            model: left
            for model, names in self.spk2utt.items()
            if (left := [name for name in names if name in kept])
        }
        named = {*kept, *utt2spk.values(), *spk2utt}
        model2spk = _only(self.model2spk, named)
        return DataDir(
            _only(self.wav, {segment.source for segment in segments.values()} or kept),
            segments,
            utt2spk,
            spk2utt,
            _only(self.spk2gender, named.union(model2spk.values())),
            _only(self.utt2channel, kept),
            model2spk,
            _only(self.utt2sitting, kept),
        )


def read_datadir(folder: Path) -> DataDir:
    def optional(name: str, read: Callable[..., dict[str, Value]], *args: str) -> dict[str, Value]:
        return read(folder / name, *args) if (folder / name).exists() else {}

    if not (folder / "wav.scp").is_file():
        raise UserError(f"{folder} has no wav.scp; expected a data directory")
    data = DataDir(
        {key: text for key, (_, text) in read_keyed(folder / "wav.scp", "recording path").items()},
        optional("segments", read_segments),
        optional("utt2spk", read_map, "recording speaker"),
        optional("spk2utt", read_groups),
        optional("spk2gender", read_genders),
        optional("utt2channel", read_map, "recording channel"),
        optional("model2spk", read_map, "model speaker"),
        optional("utt2sitting", read_map, "recording sitting"),
    )
    _cross_check(data, folder)
    return data


def write_datadir(
    folder: Path, data: DataDir, others: Mapping[str, Rows | None] | None = None
) -> None:
    """Replace the folder's lists with those of `data`, and `others` as in `write_lists`."""
    maps = ("utt2spk", "spk2gender", "utt2channel", "model2spk", "utt2sitting")
    segments = [(name, *(str(x) for x in s if x is not None)) for name, s in data.segments.items()]
    lists: dict[str, Rows | None] = {
        "wav.scp": data.wav.items(),
        "segments": segments or None,
        "spk2utt": [(model, *names) for model, names in data.spk2utt.items()] or None,
        **{name: getattr(data, name).items() or None for name in maps},
    }
    write_lists(folder, {**lists, **(others or {})})


def write_lists(folder: Path, lists: Mapping[str, Rows | None]) -> None:
    """Write the named lists and delete those given as None. No other file is touched.

    Nothing changes until all are written. The first list is then absent until the others are in
    place, so that a kill cannot leave a mixture of old and new that reads as whole.
    """
    if folder == STANDARD_STREAM:
        raise UserError("a data directory cannot go to standard output; name a folder")
    with ExitStack() as renames:  # they happen last to first
        for name, rows in lists.items():
            if rows is not None:
                stream = renames.enter_context(atomic_text(folder / name))
                stream.writelines(" ".join(row) + "\n" for row in rows)
                stream.flush()
        for position, (name, rows) in enumerate(lists.items()):
            if position == 0 or rows is None:
                (folder / name).unlink(missing_ok=True)


def require_among(ids: Iterable[str], place: Path, known: Collection[str], other: Path) -> None:
    """Refuse ids from `place` that `other` lacks. `known` should be a set or a dictionary."""
    distinct = dict.fromkeys(ids)
    if absent := [name for name in distinct if name not in known]:
        raise UserError(
            f"{len(absent)} of the {len(distinct)} ids in {place} ({examples(absent)}) are not "
            f"among the {len(known)} in {other} ({examples(known, 1)}); add or remove them"
        )


def _cross_check(data: DataDir, folder: Path) -> None:
    ids = dict.fromkeys(data.ids)
    listing = folder / ("segments" if data.segments else "wav.scp")
    sources = (segment.source for segment in data.segments.values())
    require_among(sources, folder / "segments", data.wav, folder / "wav.scp")
    require_among(data.utt2spk, folder / "utt2spk", ids, listing)
    require_among(data.utt2channel, folder / "utt2channel", ids, listing)
    require_among(data.utt2sitting, folder / "utt2sitting", ids, listing)
    members = (name for names in data.spk2utt.values() for name in names)
    require_among(members, folder / "spk2utt", ids, listing)
    if data.utt2spk:
        require_among(ids, listing, data.utt2spk, folder / "utt2spk")
    if data.model2spk:
        origin = folder / "spk2utt" if data.spk2utt else folder
        require_among(data.models(), origin, data.model2spk, folder / "model2spk")
    if data.spk2gender:
        genders = data.genders()
        speakers = (data.utt2spk.get(name, name) for name in ids if name not in genders)
        if absent := dict.fromkeys(speakers):
            raise UserError(
                f"{folder / 'spk2gender'} lacks {len(absent)} speakers ({examples(absent)}); "
                "add them, or delete the file"
            )


def read_segments(path: Path) -> dict[str, Segment]:
    layout, segments = "segment recording start end", {}
    for name, (number, rest) in read_keyed(path, layout).items():
        try:
            source, start, end, *channel = rest.split(maxsplit=3)
            segments[name] = segment = Segment(source, float(start), float(end), *map(int, channel))
        except ValueError:
            raise wrong_line(path, number, layout, f"{name} {rest}") from None
        in_order = segment.start < segment.end < math.inf or segment.end == -1
        if not (in_order and 0 <= segment.start < math.inf):
            raise UserError(
                f"{path}, line {number}: expected 0 <= start < end in seconds (or an end of -1), "
                f"found {quoted(start)} and {quoted(end)}"
            )
    return segments


def _only(entries: dict[str, Value], kept: Collection[str]) -> dict[str, Value]:
    return {key: value for key, value in entries.items() if key in kept}
