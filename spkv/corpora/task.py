"""Writing a recipe's DATA folder from recordings whose speakers and sittings are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from spkv.io.datadir import DataDir, write_datadir
from spkv.io.lists import write_rows
from spkv.simulation.seeding import generator_for


@dataclass(frozen=True)
class Recording:
    name: str
    path: str
    person: str
    gender: str
    sitting: str


def write_task(
    folder: Path,
    parts: Mapping[str, Sequence[Recording]],
    notice: str,
    impostors: int | None = None,
    seed: int = 0,
) -> None:
    """`parts` has train, enroll and test. Each enrolment recording is a model of its own."""
    for part, recordings in parts.items():
        people = {r.name: r.person for r in recordings}
        speakers = {name: name for name in people} if part == "enroll" else people
        data = DataDir(
            {r.name: r.path for r in recordings},
            utt2spk=speakers,
            spk2gender={speakers[r.name]: r.gender for r in recordings},
            model2spk=people if part == "enroll" else {},
            utt2sitting={r.name: r.sitting for r in recordings},
        )
        write_datadir(folder / part, data)
    trials = (_trials_of(model, parts["test"], impostors, seed) for model in parts["enroll"])
    write_rows(folder / "trials", chain.from_iterable(trials))
    write_rows(folder / "notice", [[notice]])


def _trials_of(
    model: Recording, tests: Sequence[Recording], impostors: int | None, seed: int
) -> list[tuple[str, str, str]]:
    """The person's tests from other sittings, and up to `impostors` others of the same gender."""
    own = [t for t in tests if t.person == model.person and t.sitting != model.sitting]
    others = [t for t in tests if t.person != model.person and t.gender == model.gender]
    chosen = sorted(generator_for(seed, model.name).permutation(len(others))[:impostors])
    targets = [(model.name, test.name, "target") for test in own]
    return targets + [(model.name, others[index].name, "nontarget") for index in chosen]
