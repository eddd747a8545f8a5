"""The loop of every iterative trainer: accumulate, add, update.

One process can run the whole loop. A cluster alternates `--update` with an array of
`--accumulate I/N` jobs. Both keep their state in the folder OUT.work, so either can resume.
"""

import logging
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, Generic, TypeVar

import click

from spkv.base.arrays import add_fields
from spkv.base.errors import UserError
from spkv.base.shard import WHOLE, Shard
from spkv.cli.options import ShardType
from spkv.io.archive_writer import order_shards
from spkv.io.header import Header, read_header, refuse_other_kind
from spkv.io.lineage import Lineage
from spkv.io.models import kind_of, load_model, save_model
from spkv.jobs.work import TrainingFolder, current_header

log = logging.getLogger(__name__)

State = TypeVar("State")
Sums = TypeVar("Sums")

CHECKPOINT_SECONDS = 10
_NO_DATA = Shard(1, 10**12)


@dataclass(frozen=True)
class Trainer(Generic[State, Sums]):
    """`State` is the model and `Sums` a dataclass whose fields add. Passes count from 0."""

    state_type: type[State]
    sums_type: type[Sums]
    passes: list[str]  # what each pass's objective is called, in the log and the training curve
    start: Callable[[], State]
    accumulate: Callable[[State, int, Shard], Sums]  # must cope with an empty shard
    update: Callable[[State, int, Sums], tuple[State, float]]  # also the objective before it


def training_options(function: Callable[..., None]) -> Callable[..., None]:
    accumulate = click.option(
        "--accumulate",
        type=ShardType(),
        help="For clusters: only add up this part of the data for the next pass, into OUT.work.",
    )
    update = click.option(
        "--update",
        is_flag=True,
        help="For clusters: only start the model, or update it from the sums in OUT.work. "
        "The last update writes OUT and removes OUT.work.",
    )
    return accumulate(update(function))


def train(
    trainer: Trainer[Any, Any],
    out: Path,
    key: str,
    lineage: Lineage,
    accumulate: Shard | None,
    update: bool,
) -> None:
    """Do what the `training_options` ask; without them, every pass that is left."""
    if accumulate and update:
        raise UserError("--accumulate and --update are separate jobs; give one of them")
    refuse_other_kind(out, kind_of(trainer.state_type))
    work = _Work(trainer, TrainingFolder(out), lineage)
    state, curve = work.resume()
    if accumulate:
        if state is None:
            raise UserError(f"{work.folder.path} has no model for these inputs; run --update first")
        work.save_sums(trainer.accumulate(state, len(curve), accumulate), len(curve), accumulate)
        return

    def advance(state: Any, sums: Any) -> Any:
        name = trainer.passes[len(curve)]
        state, objective = trainer.update(state, len(curve), sums)
        curve.append([name, float(objective)])
        log.info(f"pass {len(curve)} of {len(trainer.passes)}: {name} {objective:.5f}")
        return state

    saved_at = time.monotonic()
    if state is None:
        state = trainer.start()
    elif update and (sums := work.total_sums(len(curve))) is not None:
        state = advance(state, sums)
    while len(curve) < len(trainer.passes):
        if update or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            work.save_state(state, curve, measure_sums=update)
            saved_at = time.monotonic()
        if update:
            return
        state = advance(state, trainer.accumulate(state, len(curve), WHOLE))
    save_model(out, state, key, lineage, {"curve": curve})
    shutil.rmtree(work.folder.path, ignore_errors=True)


@dataclass(frozen=True)
class _Work:
    """A trainer's reads and writes in OUT.work. Files of other inputs or options are ignored."""

    trainer: Trainer[Any, Any]
    folder: TrainingFolder
    lineage: Lineage

    def resume(self) -> tuple[Any, list[list[Any]]]:
        path = self.folder.state
        if not current_header(path, self.lineage.fingerprint):
            return None, []
        state, header = load_model(path, self.trainer.state_type)
        log.info(f"continuing from {path} after {len(header.notes['curve'])} passes")
        return state, header.notes["curve"]

    def save_state(self, state: Any, curve: list[list[Any]], measure_sums: bool) -> None:
        notes = {"curve": curve, "num_passes": len(self.trainer.passes)}
        if measure_sums:  # the sums of no data are as large as any
            notes["sums_bytes"] = _size(self.trainer.accumulate(state, len(curve), _NO_DATA))
        save_model(self.folder.state, state, "", self.lineage, notes)
        for used in self.folder.all_sums():
            used.unlink()

    def save_sums(self, sums: Any, index: int, shard: Shard) -> None:
        save_model(self.folder.sums(index, shard), sums, "", replace(self.lineage, shard=shard))

    def total_sums(self, index: int) -> Any:
        """The sum over a complete set of shards, one in memory at a time; None if there is none."""
        by_count: dict[int, list[Header]] = {}
        for header in map(read_header, self.folder.all_sums()):
            shard, is_ours = (
                header.lineage.shard,
                header.lineage.fingerprint == self.lineage.fingerprint,
            )
            if is_ours and header.path == self.folder.sums(index, shard):
                by_count.setdefault(shard.count, []).append(header)
        if not by_count:
            return None
        # An earlier run with another N may have left some of its own.
        headers = by_count[min(by_count, key=lambda count: count - len(by_count[count]))]
        paths = (headers[position].path for position in order_shards(headers))
        return reduce(add_fields, (load_model(path, self.trainer.sums_type)[0] for path in paths))


def _size(sums: Any) -> int:
    if is_dataclass(sums):
        return sum(_size(getattr(sums, field.name)) for field in fields(sums))
    return getattr(sums, "nbytes", 8)
