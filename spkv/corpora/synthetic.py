"""A verification task made of synthetic voices."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from spkv.base.parallel import parallel_map
from spkv.corpora.task import Recording
from spkv.io.generated import Draft
from spkv.simulation.codecs import to_pcm
from spkv.simulation.seeding import generator_for
from spkv.simulation.voices import SAMPLE_RATE, Voice, speak

NOTICE = "The voices are synthetic: these figures say nothing about accuracy on real speech."


@dataclass(frozen=True)
class PartSize:
    speakers: int  # men and women by turns
    recordings: int  # of each speaker, each from a sitting of its own
    seconds: float


def synthesize_part(draft: Draft, part: str, size: PartSize, seed: int) -> Iterator[Recording]:
    """Write the audio of train, enroll or test. The last two are spoken by the same people."""
    takes = ((person, take) for person in range(size.speakers) for take in range(size.recordings))
    return parallel_map(partial(_record, draft, part, size.seconds, seed), takes)


def _record(draft: Draft, part: str, seconds: float, seed: int, take: tuple[int, int]) -> Recording:
    gender = "mf"[take[0] % 2]
    person = f"{'train' if part == 'train' else 'eval'}-{gender}{take[0] // 2 + 1:03}"
    name = f"{person}-{part}{take[1] + 1:02}"
    rng = generator_for(seed, name)
    voice = Voice.draw(gender, generator_for(seed, person)).at_sitting(rng)
    path = draft.add_audio(
        name, [seed, seconds], SAMPLE_RATE, lambda: to_pcm(speak(voice, seconds, rng))
    )
    return Recording(name, path, person, gender, sitting=name)
