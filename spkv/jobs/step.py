"""A recipe's step, and the jobs that it is made of."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path

from spkv.io.lineage import Lineage, digest_json

Arguments = list[str]  # what follows `spkv` on a command line
Digester = Callable[[Path], str]

# Runs jobs, each under the path of its log, and yields once for each that ends well: the CPU
# seconds that it used on another machine. Closing the generator stops the jobs.
Backend = Callable[[Mapping[Path, Arguments]], Generator[float, None, None]]


@dataclass(frozen=True)
class Step:
    """A stage's command line, parsed but not run."""

    arguments: Arguments
    lineage: Lineage
    outputs: dict[Path, Digester]  # empty where a record cannot vouch for what the stage makes
    split_option: str | None  # --shard or --accumulate, if the work can be divided

    @property
    def stage(self) -> str:
        return self.arguments[0]

    @property
    def fingerprint(self) -> str:
        return digest_json([self.lineage.fingerprint, str(self.lineage.shard)])

    @property
    def out(self) -> Path:
        """The only output of a step that can be divided."""
        (path,) = self.outputs
        return path

    def job(self, *options: str, out: Path | None = None) -> Arguments:
        """The same command with more options, and perhaps another output."""
        stage, *words = self.arguments
        if out:
            last = max(index for index, word in enumerate(words) if Path(word) == self.out)
            words[last] = str(out.absolute())
        return [stage, *options, *words]
