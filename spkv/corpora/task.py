"""Writing a recipe's DATA folder from recordings whose speakers and sittings are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spkv.io.lists import write_rows


@dataclass(frozen=True)
class Recording:
    name: str
    path: str
    person: str
    gender: str
    sitting: str


def write_task(folder: Path, parts: Mapping[str, Sequence[Recording]], notice: str) -> None:
    """`parts` has train, enroll and test. Each enrolment recording is a model of its own, and is
    tried against every test of its gender, except those from its own sitting."""
    for part, recordings in parts.items():
        speakers = [r.name if part == "enroll" else r.person for r in recordings]
        genders = dict(zip(speakers, (r.gender for r in recordings), strict=True))
        write_rows(folder / part / "wav.scp", ((r.name, r.path) for r in recordings))
        write_rows(
            folder / part / "utt2spk", zip((r.name for r in recordings), speakers, strict=True)
        )
        write_rows(folder / part / "spk2gender", genders.items())
    write_rows(folder / "enroll" / "model2spk", ((r.name, r.person) for r in parts["enroll"]))
    trials = (
        (model.name, test.name, "target" if model.person == test.person else "nontarget")
        for model in parts["enroll"]
        for test in parts["test"]
        if model.gender == test.gender and model.sitting != test.sitting
    )
    write_rows(folder / "trials", trials)
    write_rows(folder / "notice", [[notice]])
