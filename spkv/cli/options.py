"""Argument types and options that several stages take."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from spkv.base.shard import Shard
from spkv.gmm.defaults import BEAM
from spkv.io.header import digest_of


class InputPath(click.Path):
    """A file or folder that the stage reads. Its digest goes into the output's lineage.

    `words` are accepted in place of a path, as `cosine` is for a system.
    """

    def __init__(
        self,
        *,
        folder: bool = False,
        digest: Callable[[Path], str] = digest_of,
        words: tuple[str, ...] = (),
    ) -> None:
        super().__init__(
            exists=True, file_okay=not folder, dir_okay=folder, allow_dash=True, path_type=Path
        )
        self.digest, self._words = digest, words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value in self._words else super().convert(value, param, ctx)


class OutputPath(click.Path):
    """A file or folder that the stage writes."""

    def __init__(self, *, folder: bool = False, digest: Callable[[Path], str] = digest_of) -> None:
        super().__init__(
            file_okay=not folder, dir_okay=folder, readable=False, allow_dash=True, path_type=Path
        )
        self.digest = digest


class Number(click.FloatRange):
    """A range of floats that also refuses NaN, which passes every comparison."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


class ShardType(click.ParamType):
    name = "I/N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", str(value))
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            self.fail(f"expected I/N with I from 1 to N, such as 3/8, found {value!r}", param, ctx)
        return Shard(int(match[1]), int(match[2]))


INPUT = InputPath()
OUTPUT = OutputPath()
COUNT = click.IntRange(min=1)
COUNT_OR_ZERO = click.IntRange(min=0)
POSITIVE = Number(min=0, min_open=True)
NOT_NEGATIVE = Number(min=0)

shard_option = click.option(
    "--shard", type=ShardType(), default="1/1", help="Do the Ith of N parts of the work."
)
utts_option = click.option(
    "--utts", type=INPUT, help="Use only the recordings in this list's first column."
)
seed_option = click.option("--seed", type=COUNT_OR_ZERO, default=0, help="Random seed.")
beam_option = click.option(
    "--beam",
    type=POSITIVE,
    default=BEAM,
    help="Ignore components this many nats below a frame's best; 20 is exact to float32.",
)
