"""Making a data directory's copies through simulated channels, and the lists that go with them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
import xxhash

from spkv.base.arrays import Array
from spkv.base.errors import UserError, quoted
from spkv.io.audio import Audio, read_audio
from spkv.io.datadir import DataDir
from spkv.io.generated import Draft
from spkv.io.wav_scp import AudioSource, read_sources, refuse_commands
from spkv.simulation.channel import Simulator
from spkv.simulation.seeding import generator_for

SHORTEST_SECONDS = 0.025  # one frame of a usual front end
LONGEST_RESPONSE_SECONDS = 30


class Copy(NamedTuple):
    name: str
    speaker_prefix: str  # turns the source's speaker into this copy's
    channel: str
    path: str


@dataclass(frozen=True)
class Copying:
    """The options of `simulate-channel` that say which copies to make."""

    copies: int = 1
    min_recordings: int = 1
    speeds: tuple[float, ...] = (1.0,)
    speed_speakers: bool = True
    piece_seconds: float | None = None
    suffix: str = ""

    @property
    def keeps_ids(self) -> bool:
        return replace(self, speed_speakers=True) == Copying()

    def counts(self, data: DataDir) -> dict[str, int]:
        """How many copies each recording gets, of each piece at each speed."""
        speakers = {name: data.utt2spk.get(name, name) for name in data.ids}
        sizes = Counter(speakers.values())
        return {
            name: max(self.copies, -(-self.min_recordings // sizes[speaker]))
            for name, speaker in speakers.items()
        }

    def versions(self, name: str, samples: Array, rate: int) -> Iterator[tuple[str, str, Array]]:
        """Yield (id, speaker prefix, samples) for each piece at each speed."""
        pieces = {name: samples}
        if self.piece_seconds:
            cut = np.array_split(samples, max(1, round(len(samples) / rate / self.piece_seconds)))
            pieces = {f"{name}-p{n:03}": piece for n, piece in enumerate(cut, 1) if piece.any()}
        for speed in dict.fromkeys(self.speeds):
            prefix = "" if speed == 1 else f"sp{speed}-"
            for piece_name, piece in pieces.items():
                played = soxr.resample(piece, rate * speed, rate) if prefix else piece
                yield prefix + piece_name, prefix if self.speed_speakers else "", played


@dataclass(frozen=True)
class Augmenter:
    copying: Copying
    simulator: Simulator
    draft: Draft
    origin: object  # all that decides a copy, besides its id and its source's samples

    def copy(self, name: str, samples: Array, count: int) -> list[Copy]:
        """Write a recording's copies. Those of one piece go through different classes."""
        settings, copies = self.simulator.settings, []
        classes, rate = settings.classes, settings.sample_frequency
        numbered = self.copying.copies > 1 or self.copying.min_recordings > 1
        origin = [self.origin, xxhash.xxh3_128_hexdigest(samples.data)]
        for stem, prefix, version in self.copying.versions(name, samples, rate):
            order = generator_for(settings.seed, stem, self.copying.suffix).permutation(classes)
            for number, channel in enumerate(np.resize(order, count).tolist(), 1):
                own = stem + (f"-c{number}" if numbered else "") + self.copying.suffix
                rng = generator_for(settings.seed, own)
                make = partial(self.simulator.transmit, version, channel, rng)
                path = self.draft.add_audio(own, origin, rate, make)
                copies.append(Copy(own, prefix, channel, path))
        return copies

    def stand_in(self, name: str) -> list[Copy]:
        """What replaces a bad recording. Where ids are kept it is an empty file, which later
        stages count as bad too, so that trials stay valid and get their fallback score."""
        if not self.copying.keeps_ids:
            return []
        rate, empty = self.simulator.settings.sample_frequency, np.empty(0, np.int16)
        return [Copy(name, "", "", self.draft.add_audio(name, None, rate, lambda: empty))]


def read_sound(source: AudioSource, rate: int, shortest: float = SHORTEST_SECONDS) -> Audio:
    """Audio that is worth simulating. The caller has already allowed any command."""
    samples, _, _ = audio = read_audio(source, rate, allow_commands=True)
    if len(samples) < shortest * rate:
        raise UserError(f"{source.name}: has {len(samples)} samples, less than one frame")
    if not samples.any():
        raise UserError(f"{source.name}: is all zeros")
    if not -1e6 < samples.min() <= samples.max() < 1e6:
        raise UserError(f"{source.name}: has samples that are NaN or far past full scale")
    return audio


def open_sounds(
    folder: Path | None, read: Callable[[AudioSource], Audio], allow_commands: bool
) -> list[Callable[[], Array]]:
    """A reader for each recording of a data directory. Only those that are drawn get read."""
    if folder is None:
        return []
    sources = [source for _, source in sorted(read_sources(folder).items())]
    if not allow_commands:
        refuse_commands(sources, folder)
    cached = lru_cache(maxsize=32)(lambda source: read(source).samples)
    return [partial(cached, source) for source in sources]


def read_response(source: AudioSource, rate: int) -> Audio:
    response = read_sound(source, rate, shortest=0)
    if (seconds := len(response.samples) / rate) > LONGEST_RESPONSE_SECONDS:
        raise UserError(
            f"{source.name}: lasts {seconds:.0f} s, past the limit of "
            f"{LONGEST_RESPONSE_SECONDS} s for an impulse response"
        )
    return response


def relabel(data: DataDir, copies_of: Mapping[str, Sequence[Copy]]) -> DataDir:
    """The lists of the copies. Speakers, models and genders follow their recordings."""
    pairs = [(source, copy) for source, copies in copies_of.items() for copy in copies]
    repeated = [name for name, n in Counter(copy.name for _, copy in pairs).items() if n > 1]
    if repeated:
        raise UserError(
            f"two copies would be named {quoted(repeated[0])}; were the speeds changed before?"
        )

    utt2spk = {c.name: c.speaker_prefix + data.utt2spk[s] for s, c in pairs if data.utt2spk}
    spk2utt: dict[str, list[str]] = {}
    model2spk = {}
    for model, sources in data.models().items():
        for copy in (copy for source in sources for copy in copies_of[source]):
            new_model = copy.speaker_prefix + model if data.spk2utt or utt2spk else copy.name
            if data.spk2utt:
                spk2utt.setdefault(new_model, []).append(copy.name)
            if data.model2spk:
                model2spk[new_model] = copy.speaker_prefix + data.model2spk[model]
    genders = data.genders()
    # Copies of one file are one sitting, so make-trials never pairs them.
    sittings = {s: data.segments[s].source if data.segments else s for s in copies_of}
    sittings |= data.utt2sitting
    return DataDir(
        {copy.name: copy.path for _, copy in pairs},
        utt2spk=utt2spk,
        spk2utt=spk2utt,
        spk2gender={utt2spk.get(c.name, c.name): genders[s] for s, c in pairs if genders},
        utt2channel={copy.name: copy.channel for _, copy in pairs if copy.channel},
        model2spk=model2spk,
        utt2sitting={copy.name: sittings[source] for source, copy in pairs},
    )
