"""The loop of every iterative trainer: accumulate, add, update.

One process can run the whole loop. A cluster alternates `--update` with an array of
`--accumulate I/N` jobs. Both keep their state in the folder OUT.work, so either can resume.
"""

import logging
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, Generic, TypeVar

import click

from spkv.base.arrays import add_fields
from spkv.base.errors import UserError
from spkv.base.shard import WHOLE, Shard
from spkv.cli.options import ShardType
from spkv.io.archive_writer import order_shards
from spkv.io.header import read_header, refuse_other_kind
from spkv.io.lineage import Lineage
from spkv.io.models import kind_of, load_model, save_model

log = logging.getLogger(__name__)

State = TypeVar("State")
Sums = TypeVar("Sums")

CHECKPOINT_SECONDS = 10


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


def work_folder(out: Path) -> Path:
    return out.with_name(out.name + ".work")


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
    work = _Work(trainer, work_folder(out), lineage)
    state, curve = work.resume()
    if accumulate:
        if state is None:
            raise UserError(f"{work.folder} has no model for these inputs; run --update first")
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
            work.save_state(state, curve)
            saved_at = time.monotonic()
        if update:
            return
        state = advance(state, trainer.accumulate(state, len(curve), WHOLE))
    save_model(out, state, key, lineage, {"curve": curve})
    shutil.rmtree(work.folder, ignore_errors=True)


@dataclass(frozen=True)
class _Work:
    """OUT.work: `state.h5`, and `sums.PASS.I-of-N.h5` until the update has used them."""

    trainer: Trainer[Any, Any]
    folder: Path
    lineage: Lineage

    def resume(self) -> tuple[Any, list[list[Any]]]:
        path = self.folder / "state.h5"
        if not path.exists() or read_header(path).lineage.fingerprint != self.lineage.fingerprint:
            return None, []
        state, header = load_model(path, self.trainer.state_type)
        log.info(f"continuing from {path} after {len(header.notes['curve'])} passes")
        return state, header.notes["curve"]

    def save_state(self, state: Any, curve: list[list[Any]]) -> None:
        notes = {"curve": curve, "num_passes": len(self.trainer.passes)}
        save_model(self.folder / "state.h5", state, "", self.lineage, notes)
        for used in self.folder.glob("sums.*.h5"):
            used.unlink()

    def save_sums(self, sums: Any, index: int, shard: Shard) -> None:
        path = self.folder / f"sums.{index}.{shard.index}-of-{shard.count}.h5"
        save_model(path, sums, "", replace(self.lineage, shard=shard))

    def total_sums(self, index: int) -> Any:
        """The sum over a complete set of shards, one in memory at a time; None if there is none."""
        headers = [read_header(path) for path in self.folder.glob(f"sums.{index}.*.h5")]
        if not headers:
            return None
        paths = (headers[position].path for position in order_shards(headers))
        return reduce(add_fields, (load_model(path, self.trainer.sums_type)[0] for path in paths))
