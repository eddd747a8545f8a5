"""Sending two new recordings along the path that made a score file.

Each header names its stage, options and parents. The same stages run again here, with the new
recordings in place of the old ones and everything else as it was. So any chain gives the very
score that its recipe would, and each stage checks the compatibility keys as it always does.
"""

import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import click

from spkv.base.errors import UserError, examples
from spkv.base.parallel import thread_count
from spkv.cli.main import load_stage
from spkv.cli.options import InputPath
from spkv.io.ancestry import Ancestry
from spkv.io.header import Header, find_header
from spkv.io.lineage import Lineage
from spkv.io.lists import write_rows
from spkv.io.scores import read_scores, write_scores

MODEL, TEST = "verify/first", "verify/second"

_REPLAYED = (
    *("extract-feats", "apply-feature-map", "apply-gft", "compute-stats", "extract-vectors"),
    *("join-vectors", "enroll", "score", "apply-fusion"),
)
_FLOWING_KINDS = ("features", "statistics", "vectors", "models", "scores")
# These describe the old recordings, or would let a bad new one through.
_NOT_REPLAYED = ("utts", "spk2utt", "utt2channel", "skip_bad", "allow_commands", "config")
_GENDER_WORDS = {"m": {"m", "male"}, "f": {"f", "female"}}


class Replay:
    def __init__(
        self, ancestry: Ancestry, audio: dict[str, str], gender: str | None, work: Path
    ) -> None:
        self._ancestry, self._gender, self._work = ancestry, gender, work
        self._numbers = count()
        self._outputs: dict[tuple[str, ...], Path] = {}
        for name, entry in audio.items():
            write_rows(work / name / "wav.scp", [(name, entry)])
        write_rows(work / "trials", [(MODEL, TEST)])

    def fuse(self, fusion: Header) -> Path:
        """The new trial's score from each system that `fusion` was trained on, fused."""
        inputs = [self._parent(fusion, label, TEST, ()) for label in _labels(fusion, "scores")]
        return self._run("apply-fusion", [str(fusion.path), *map(str, inputs)])

    def redo(self, old: Header, side: str = TEST, visited: tuple[Path, ...] = ()) -> Path:
        """What `old` would hold for the new recordings."""
        name, visited = old.lineage.stage, (*visited, old.path)
        if name == "merge":
            return self._parent(old, "archives1", side, visited)
        if name == "copy" and len(old.lineage.history) > 1:  # an import has no earlier commands
            return self._parent(old, _labels(old, "source")[0], side, visited)
        if name == "merge-scores":
            return self._redo_one_part(old, visited)
        if name not in _REPLAYED:
            raise UserError(
                f"{old.path} was made by {name}, which cannot be repeated on audio; "
                "use 'spkv enroll' and 'spkv score' on data made in the same way"
            )
        if old.lineage.options.get("standardize"):
            raise UserError(
                f"{old.path} was fused with --standardize, which needs many trials; "
                "give a fusion from 'spkv train-fusion'"
            )
        side = MODEL if name == "enroll" else side
        options, inputs = [], []
        for parameter in load_stage(name).params:
            label = str(parameter.name)
            if label in _NOT_REPLAYED:
                continue
            if not isinstance(parameter.type, InputPath):
                options += _spell(parameter, old.lineage.options.get(label))
            elif isinstance(parameter, click.Option):
                for each in _labels(old, label):
                    options += _spell(parameter, self._ancestry.path(old, each))
            else:
                inputs += self._arguments(old, label, side, visited)
        return self._run(name, [*options, "--", *inputs])

    def _arguments(self, old: Header, name: str, side: str, visited: tuple[Path, ...]) -> list[str]:
        if name in ("data_dir", "trials"):
            return [str(self._work / (side if name == "data_dir" else name))]
        if not (labels := _labels(old, name)):
            return ["equal" if name == "fusion" else "cosine"]  # words have no digest
        paths = []
        for label in labels:
            path = self._ancestry.path(old, label)
            flows = name == "scores" or ((h := find_header(path)) and h.kind in _FLOWING_KINDS)
            paths.append(self._parent(old, label, side, visited) if flows else path)
        return list(map(str, paths))

    def _parent(self, old: Header, label: str, side: str, visited: tuple[Path, ...]) -> Path:
        return self.redo(self._ancestry.header(old, label, visited), side, visited)

    def _redo_one_part(self, merged: Header, visited: tuple[Path, ...]) -> Path:
        """Shards share a system. Separate systems are told apart by the gender in their paths."""
        parts = [self._ancestry.header(merged, x, visited) for x in _labels(merged, "scores")]
        names = {p.key: str(p.path.relative_to(self._ancestry.folder)) for p in parts}
        if len(names) > 1:
            words = _GENDER_WORDS.get(self._gender or "", set())
            parts = [p for p in parts if words & set(re.split("[^a-z0-9]", names[p.key].lower()))]
        if len({part.key for part in parts}) != 1:
            raise UserError(
                f"{merged.path} joins {len(names)} systems ({examples(names.values())}); "
                "choose one with --gender m or --gender f"
            )
        scores, out = read_scores(self.redo(parts[0], TEST, visited)), self._new_path()
        write_scores(out, replace(scores, system=merged.key), Lineage("verify"))
        return out

    def _run(self, name: str, arguments: list[str]) -> Path:
        """Fused systems share their first steps, which run once."""
        command = (name, *arguments)
        if command not in self._outputs:
            self._outputs[command] = out = self._new_path()
            load_stage(name).execute([f"--threads={thread_count()}", *arguments, str(out)])
        return self._outputs[command]

    def _new_path(self) -> Path:
        return self._work / f"{next(self._numbers)}.h5"


def _labels(header: Header, name: str) -> list[str]:
    """`name`, or `name1`, `name2`, ... where the stage took several."""
    return [label for label in header.lineage.parents if re.fullmatch(rf"{name}[0-9]*", label)]


def _spell(option: click.Parameter, value: Any) -> list[str]:
    if value is None or not isinstance(option, click.Option):
        return []
    if option.is_flag:
        return option.opts[:1] if value else option.secondary_opts[:1]
    values = value if isinstance(value, list) else [value]
    if option.nargs > 1:
        return [option.opts[0], *map(str, values)]
    return [f"{option.opts[0]}={each}" for each in values]
