"""Divide a step among jobs, and run only those whose results are missing or outdated."""

import logging
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from spkv.base.errors import UserError
from spkv.base.shard import Shard
from spkv.io.archive import open_archive
from spkv.io.archive_writer import merge_archives
from spkv.jobs.step import Arguments, Step
from spkv.jobs.work import PartsFolder, TrainingFolder, current_header

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splitter:
    step: Step
    count: int
    run_jobs: Callable[[Mapping[str, Arguments]], None]  # by the names of their logs

    def run_shards(self, merge: Callable[[list[Path]], None] | None = None) -> None:
        """Run a stage that has --shard. Without a `merge` that copies, OUT refers to the parts."""
        step, folder = self.step, PartsFolder(self.step.out)
        parts = {shard: folder.part(step.lineage.fingerprint, shard) for shard in self._shards}
        missing = self._missing(parts)
        self.run_jobs({str(s.index): step.job(f"--shard={s}", out=parts[s]) for s in missing})
        paths = list(parts.values())
        if not all(current_header(p, step.lineage.fingerprint, s) for s, p in parts.items()):
            raise _changed_meanwhile(step)
        if merge:
            merge(paths)
        else:
            merge_archives(list(map(open_archive, paths)), step.out, step.lineage)
        folder.keep_only([] if merge else paths)

    def run_passes(self, update: Callable[[Arguments], None]) -> None:
        """Run a stage that has --accumulate, from the last pass that it finished."""
        step, folder = self.step, TrainingFolder(self.step.out)
        fingerprint = step.lineage.fingerprint
        if not current_header(folder.state, fingerprint):
            update(step.job("--update"))
        index = -1
        while state := current_header(folder.state, fingerprint):
            if len(state.notes["curve"]) == index:
                raise UserError(f"the update found no sums in {folder.path}; run the step again")
            index = len(state.notes["curve"])
            sums = {shard: folder.sums(index, shard) for shard in self._shards}
            for unwanted in set(folder.all_sums()) - set(sums.values()):
                unwanted.unlink()
            missing = self._missing(sums)
            _require_disk(folder.path, state.notes.get("sums_bytes", 0), len(missing))
            self.run_jobs({str(s.index): step.job(f"--accumulate={s}") for s in missing})
            update(step.job("--update"))
        if not current_header(step.out, fingerprint):
            raise _changed_meanwhile(step)

    @property
    def _shards(self) -> list[Shard]:
        return [Shard(index, self.count) for index in range(1, self.count + 1)]

    def _missing(self, results: Mapping[Shard, Path]) -> list[Shard]:
        fingerprint = self.step.lineage.fingerprint
        missing = [s for s, path in results.items() if not current_header(path, fingerprint, s)]
        log.info(f"{len(missing)} of {self.count} jobs to run")
        return missing


def _require_disk(folder: Path, each_bytes: int, count: int) -> None:
    needed, free = each_bytes * count, shutil.disk_usage(folder).free
    estimate = f"the sums of {count} jobs need about {needed / 1e6:,.1f} MB in {folder}"
    if needed > free:
        raise UserError(f"{estimate}, and {free / 1e6:,.1f} MB are free; lower --nj or make room")
    log.info(estimate)


def _changed_meanwhile(step: Step) -> UserError:
    return UserError(
        f"the jobs for {step.out} saw other inputs, options or another spkv version than this "
        "machine did at the start; run the step again"
    )
