"""Which of an experiment's files a rerun of their recipe would make anew.

Scores outlive the run that made them: after a change of data or settings, running one chain
leaves the other chains' old scores in place.
"""

import shlex
from dataclasses import replace
from pathlib import Path

import click

from spkv.base.errors import UserError
from spkv.cli import main
from spkv.cli.options import InputPath, OutputPath
from spkv.cli.stage import Stage
from spkv.io.header import digest_of, find_header
from spkv.jobs.record import Record
from spkv.jobs.step import Step

_RECORDINGS = ("train", "enroll", "test", "dev", "lists")  # in DATA


class Freshness:
    def __init__(self, data: Path, exp: Path) -> None:
        self._data = data
        loaded = ((Record.load(path), path.parent) for path in (exp / "log").rglob("*.json"))
        found = sorted(((r, folder) for r, folder in loaded if r), key=lambda x: x[0].finished)
        self.records = [record for record, _ in found]
        self._makers = {  # of two steps with one output, the later counts
            (folder / output).resolve(): (record, digest)
            for record, folder in found
            for output, digest in record.outputs.items()
        }
        self._causes: dict[Path, str | None] = {}

    def changed_step(self, scores: Path) -> str | None:
        """The name of a step behind `scores` whose inputs or options have changed since it ran."""
        _, digest = self._makers.get(scores.resolve(), (None, None))
        return self._cause(scores.resolve()) if digest == digest_of(scores) else None

    def outdated_files(self) -> set[Path]:
        """Those met so far, resolved."""
        return {path for path, cause in self._causes.items() if cause}

    def _cause(self, path: Path) -> str | None:
        made = next((made for made in (path, *path.parents) if made in self._makers), None)
        if made is None:
            return None
        if made not in self._causes:
            self._causes[made] = None  # ends a cycle
            try:
                self._causes[made] = self._examine(self._makers[made][0], made)
            except (UserError, OSError):
                return None  # inputs were moved, or deleted to save space: nothing can be told
        return self._causes[made]

    def _examine(self, record: Record, made: Path) -> str | None:
        _, name, *arguments = shlex.split(record.command)
        stage = main.load_stage(name)
        context = stage.parse(arguments)
        if made not in (path.resolve() for _, _, path in stage.paths(context, OutputPath)):
            return None  # this experiment is a copy, and the command speaks of the original
        changed = record.name if self._has_changed(record, stage, context, made) else None
        if name == "plan-data":
            return changed
        causes = [self._cause(path.resolve()) for _, _, path in stage.paths(context, InputPath)]
        return next(filter(None, causes), changed)

    def _has_changed(
        self, record: Record, stage: Stage, context: click.Context, made: Path
    ) -> bool:
        """New labels, or fewer trials, in DATA/trials leave the scores as good as they were."""
        lineage = stage.lineage(context)
        if Step([], lineage, {}, None).fingerprint == record.fingerprint:
            return False
        if lineage != stage.lineage(context):
            return False  # an input such as a pipe always counts as changed
        if stage.name == "plan-data":
            lists = (path for name in _RECORDINGS for path in (self._data / name).rglob("*"))
            return any(path.stat().st_mtime > record.finished for path in lists)
        if stage.name == "merge-scores" and (header := find_header(made)):
            parents = lineage.parents | {"trials": header.lineage.parents.get("trials", "")}
            return replace(lineage, parents=parents).fingerprint != header.lineage.fingerprint
        return True
