"""One of N equal, contiguous parts of a job."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shard:
    index: int = 1  # from 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def of(self, total: int) -> slice:
        """This shard's share of `total` items; empty where there are more shards than items."""
        return slice((self.index - 1) * total // self.count, self.index * total // self.count)


WHOLE = Shard()
