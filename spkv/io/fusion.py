"""A trained fusion on disk: its weights, and enough of its training to catch misuse."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.evaluation.fusion import Calibration, fold_pairs
from spkv.io.trials import Trials, positions_in


@dataclass(frozen=True)
class Folds:
    count: int
    of_models: Array  # the fold of each of Fusion.model_ids
    of_tests: Array  # the fold of each of Fusion.test_ids
    calibrations: tuple[Calibration, ...]  # one for each of `fold_pairs`


@dataclass(frozen=True)
class Fusion:
    KIND: ClassVar[str] = "fusion"

    calibration: Calibration  # fitted on all the trials
    systems: tuple[str, ...]  # each input's Scores.system
    files: tuple[str, ...]  # each input's path as it was typed
    # The trials fitted on. Their scores tell them from another corpus's trials with the same ids.
    model_ids: tuple[str, ...]
    test_ids: tuple[str, ...]
    models: Array
    tests: Array
    first_scores: Array  # (trials,) float32, from the first input
    folds: Folds | None = None

    def require_inputs(self, path: Path, inputs: Sequence[Path], systems: Sequence[str]) -> None:
        """Refuse other systems, or another order. Other tools' files are known by name alone."""
        trained = [Path(file) for file in self.files]
        if len(inputs) != len(trained):
            raise UserError(
                f"{path} fuses {len(trained)} score files ({', '.join(self.files)}), but "
                f"{len(inputs)} were given; name them all, and the output last"
            )
        for position, (given, system) in enumerate(zip(inputs, systems, strict=True)):
            if system and self.systems[position]:
                if system == self.systems[position]:
                    continue
                elsewhere = system in self.systems
            else:
                likeness = [_shared_ending(given, file) for file in trained]
                if not (elsewhere := max(likeness) > likeness[position]):
                    continue
            remedy = "give the inputs in the order of training" if elsewhere else "train it again"
            raise UserError(
                f"input {position + 1} is {given}, but {path} was trained with another system's "
                f"scores there, {trained[position]}; {remedy}"
            )

    def was_fitted_on(self, trials: Trials, scores: Array) -> Array:
        """(trials,) bool. With folds, no trial gets weights that were fitted on it."""
        if self.folds:
            return np.zeros(len(trials), bool)
        fitted = Trials(list(self.model_ids), list(self.test_ids), self.models, self.tests)
        positions = fitted.locate(trials)
        tolerance = 1e-3 * float(self.first_scores.std())
        same = np.isclose(self.first_scores[positions], scores[0], rtol=1e-5, atol=tolerance)
        return (positions >= 0) & same

    def apply(self, trials: Trials, scores: Array) -> Array:
        """(S, trials) -> (trials,) natural-log likelihood ratios."""
        fused = self.calibration.log_likelihood_ratios(scores)
        if self.folds:
            of_models = _folds_of(trials.model_ids, self.model_ids, self.folds.of_models)
            of_tests = _folds_of(trials.test_ids, self.test_ids, self.folds.of_tests)
            sides = of_models[trials.models], of_tests[trials.tests]
            low, high = np.minimum(*sides), np.maximum(*sides)
            low = np.where(low < 0, high, low)  # one side is new: hold out the other's fold
            pairs = fold_pairs(self.folds.count)
            for (i, j), calibration in zip(pairs, self.folds.calibrations, strict=True):
                chosen = (low == i) & (high == j)
                fused[chosen] = calibration.log_likelihood_ratios(scores[:, chosen])
        return fused


def _folds_of(ids: Sequence[str], known: Sequence[str], folds: Array) -> Array:
    """-1 for an id that training never saw."""
    return np.append(folds, -1).astype(np.int8)[positions_in(known, ids)]


def _shared_ending(first: Path, second: Path) -> int:
    """How many final parts two paths have in common."""
    same = (a == b for a, b in zip(first.parts[::-1], second.parts[::-1], strict=False))
    return [*same, False].index(False)
