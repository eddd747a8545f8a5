"""Cutting LibriSpeech into a verification task.

The corpus is PART/READER/CHAPTER/READER-CHAPTER-NNNN.flac, with genders in SPEAKERS.TXT. A chapter
stands for a sitting. Its utterances are joined in order and cut up again by time.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import xxhash

from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples, quoted
from spkv.corpora.librispeech_download import MD5_OF_PART
from spkv.corpora.task import Recording
from spkv.io.audio import read_audio
from spkv.io.generated import Draft
from spkv.io.lineage import digest_json
from spkv.io.lists import read_lines
from spkv.io.wav_scp import AudioSource
from spkv.simulation.codecs import to_pcm

PARTS = tuple(MD5_OF_PART)
NOTICE = "Read speech from LibriSpeech (Panayotov et al., 2015; CC BY 4.0)."
TESTS_PER_ENROLMENT = 5
_AUDIO = (".flac", ".wav", ".ogg", ".opus", ".mp3")


@dataclass(frozen=True)
class Chapter:
    name: str  # READER-CHAPTER
    reader: str
    gender: str
    files: list[Path]
    evaluated: bool


@dataclass(frozen=True)
class Cutting:
    sample_frequency: int
    chapter_seconds: float
    train_seconds: float
    enroll_seconds: float
    test_seconds: float


def find_root(folder: Path) -> Path:
    """The folder with SPEAKERS.TXT: this one, or the LibriSpeech/ that tar made in it."""
    for root in (folder, folder / "LibriSpeech"):
        if (root / "SPEAKERS.TXT").is_file():
            return root
    raise UserError(f"{folder} has no SPEAKERS.TXT; expected LibriSpeech's top folder")


def digest_corpus(folder: Path) -> str:
    """For lineage: the name, size and time of each table and of each file in a part."""
    root = folder / "LibriSpeech" if (folder / "LibriSpeech").is_dir() else folder
    files = [str(table) for table in root.glob("*.TXT")]
    for part in PARTS:
        walk = os.walk(root / part, followlinks=True)
        files += [f"{parent}/{name}" for parent, _, names in walk for name in names]
    return digest_json([AudioSource(file).stamp() for file in sorted(files)])


def find_chapters(root: Path, train: Sequence[str], evaluate: Sequence[str]) -> list[Chapter]:
    genders, chapters = _read_genders(root / "SPEAKERS.TXT"), []
    for part in dict.fromkeys([*train, *evaluate]):
        found = {
            folder: files
            for folder in sorted((root / part).glob("[0-9]*/[0-9]*/"))
            if (files := sorted(f for f in folder.glob("[0-9]*") if f.suffix in _AUDIO))
        }
        if not found:
            raise UserError(
                f"{root / part} has no audio in READER/CHAPTER/ folders; "
                "'spkv download-librispeech' fetches a part"
            )
        for folder, files in found.items():
            if (reader := folder.parent.name) not in genders:
                raise UserError(f"{root / 'SPEAKERS.TXT'} lacks the reader of {folder}")
            # An utterance counts once, though a converted copy may lie beside it.
            files = [file for file in files if file.suffix == files[0].suffix]
            name = f"{reader}-{folder.name}"
            chapters.append(Chapter(name, reader, genders[reader], files, part in evaluate))
    trained = {chapter.reader for chapter in chapters if not chapter.evaluated}
    if both := sorted(trained.intersection(c.reader for c in chapters if c.evaluated)):
        raise UserError(f"{len(both)} readers ({examples(both)}) are in training and evaluation")
    return chapters


def cut_chapter(draft: Draft, cutting: Cutting, chapter: Chapter) -> list[tuple[str, Recording]]:
    """Write a chapter's recordings, and return each with its role: train, enroll or test."""
    rate, recordings = cutting.sample_frequency, []
    samples = _read_opening(chapter.files, rate, round(cutting.chapter_seconds * rate))
    pieces = _evaluation_pieces if chapter.evaluated else _training_pieces
    for number, (role, piece) in enumerate(pieces(samples, cutting), 1):
        name, origin = f"{chapter.name}-{role}{number:03}", xxhash.xxh3_128_hexdigest(piece.data)
        path = draft.add_audio(name, origin, rate, partial(to_pcm, piece))
        recording = Recording(name, path, chapter.reader, chapter.gender, chapter.name)
        recordings.append((role, recording))
    return recordings


def _training_pieces(samples: Array, cutting: Cutting) -> Iterator[tuple[str, Array]]:
    count = max(1, round(len(samples) / cutting.sample_frequency / cutting.train_seconds))
    return (("train", piece) for piece in np.array_split(samples, count) if piece.any())


def _evaluation_pieces(samples: Array, cutting: Cutting) -> Iterator[tuple[str, Array]]:
    """An enrolment and some tests, again and again. Tests fill what is too short to enrol."""
    turns = [("enroll", cutting.enroll_seconds)]
    turns += [("test", cutting.test_seconds)] * TESTS_PER_ENROLMENT
    shortest = round(min(cutting.enroll_seconds, cutting.test_seconds) * cutting.sample_frequency)
    for role, seconds in cycle(turns):
        if len(samples) < shortest:
            return
        if len(samples) >= (length := round(seconds * cutting.sample_frequency)):
            yield role, samples[:length]
            samples = samples[length:]


def _read_opening(files: Sequence[Path], rate: int, length: int) -> Array:
    utterances: list[Array] = []
    for file in files:
        utterances.append(read_audio(AudioSource(str(file)), rate).samples)
        if sum(map(len, utterances)) >= length:
            break
    return np.concatenate(utterances)[:length]


def _read_genders(path: Path) -> dict[str, str]:
    genders = {}
    for number, line in read_lines(path):
        if not line.startswith(";"):
            reader, gender, *_ = (field.strip().lower() for field in f"{line}|".split("|"))
            if gender not in ("m", "f"):
                raise UserError(
                    f"{path}, line {number}: expected 'ID | M or F | ...' as in the release, "
                    f"found {quoted(line)}"
                )
            genders[reader] = gender
    return genders
