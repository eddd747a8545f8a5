"""Who speaks on each side of a trial. Intervals and folds treat a person as one unit."""

from dataclasses import dataclass

import numpy as np

from spkv.base.arrays import Array

# Targets from fewer people than this say nothing about how people vary.
FEWEST_SPEAKERS = 5


@dataclass(frozen=True)
class Speakers:
    """Both sides number the same `count` people."""

    models: Array  # (trials,) int32
    tests: Array  # (trials,) int32
    count: int

    def take(self, trials: Array | slice) -> "Speakers":
        return Speakers(self.models[trials], self.tests[trials], self.count)

    def count_in_targets(self, is_target: Array) -> int:
        return int(np.count_nonzero(np.bincount(self.models[is_target])))
