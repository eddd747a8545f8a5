"""Score a list of trials against archives, streaming the test recordings."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError, examples
from spkv.base.memory import require_memory
from spkv.base.parallel import parallel_map
from spkv.io.archive import Archive, ModelArchive
from spkv.io.keys import derive_key, require_key
from spkv.io.lineage import digest_json
from spkv.io.scores import RATIOS_NOTE, Scores
from spkv.io.systems import SystemOptions, load_system
from spkv.io.trials import Trials, positions_in
from spkv.scoring.normalization import Scorer, needs_t_cohort, needs_z_cohort
from spkv.scoring.system import System

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Normalization:
    method: str = "none"
    z_cohort: Archive[Any] | None = None
    t_cohort: ModelArchive | None = None
    top_n: int = 200

    def __post_init__(self) -> None:
        for option, cohort, needed in (
            ("--z-cohort", self.z_cohort, needs_z_cohort(self.method)),
            ("--t-cohort", self.t_cohort, needs_t_cohort(self.method)),
        ):
            if needed and cohort is None:
                raise UserError(f"--norm {self.method} needs {option}")
            if cohort is not None and self.method == "none":
                raise UserError(f"{option} has no effect without --norm; name a normalisation")
            if needed and cohort is not None and len(cohort) < 2:
                raise UserError(
                    f"{cohort.path} gives a cohort of {len(cohort)}; it needs at least 2"
                )

    def key(self, system_key: str) -> str:
        if self.method == "none":
            return system_key
        cohorts = [sorted(c.ids) for c in (self.z_cohort, self.t_cohort) if c is not None]
        return derive_key(system_key, self.method, digest_json([cohorts, self.top_n]))


@dataclass(frozen=True)
class ScoringTask:
    system: Path | str
    models: ModelArchive
    tests: Archive[Any]
    normalization: Normalization = field(default_factory=Normalization)
    options: SystemOptions = field(default_factory=SystemOptions)
    fallback_score: float = 0.0

    def require_trials(self, trials: Trials, source: object) -> None:
        swapped = trials.model_ids[0] in self.tests.position_of
        remedy = "; are the two columns swapped?" if swapped else ""
        self.models.require_ids(trials.model_ids, "models", source, remedy)
        self.tests.require_ids(trials.test_ids, "tests", source)

    def score(self, trials: Trials, watch: Callable[[Any, int], Iterable[Any]]) -> Scores:
        """Score trials that passed `require_trials`. `watch` wraps the batches, for progress."""
        model_rows, models = _present(self.models, trials.model_ids)
        test_rows, tests = _present(self.tests, trials.test_ids)
        system, models_key = self._load_system()
        batches = tests.batch_slices() if len(models) else []
        if batches:
            scorer = self._scorer(system, models)
        model_rows, test_rows = model_rows[trials.models], test_rows[trials.tests]
        test_rows[model_rows < 0] = -1
        order = np.argsort(test_rows)
        test_rows = test_rows[order]  # fallback trials come first, and are in no batch

        def score_batch(batch: slice) -> tuple[Array, Array]:
            span = slice(*np.searchsorted(test_rows, np.array([batch.start, batch.stop], np.int32)))
            chosen = order[span]
            rows = model_rows[chosen], test_rows[span] - batch.start
            return chosen, scorer.score(tests.read(batch), *rows)

        values = np.full(len(trials), self.fallback_score)
        for chosen, scored in watch(parallel_map(score_batch, batches), len(batches)):
            values[chosen] = scored
        no_model = frozenset(trials.model_ids).intersection(self.models.skipped)
        no_test = frozenset(trials.test_ids).intersection(self.tests.skipped)
        if count := np.count_nonzero(test_rows < 0):
            log.warning(
                f"{count} trials get the fallback score {self.fallback_score:g} because of "
                f"skipped recordings: {examples(sorted(no_model | no_test))}"
            )
        unlabelled = Trials(trials.model_ids, trials.test_ids, trials.models, trials.tests)
        notes = (
            {RATIOS_NOTE: True}
            if system.GIVES_RATIOS and self.normalization.method == "none"
            else {}
        )
        key = self.normalization.key(models_key)
        return Scores(unlabelled, values, key, no_model, no_test, notes)

    def _load_system(self) -> tuple[System, str]:
        system, models_key = load_system(self.system, self.tests.header, self.options)
        for enrolled in filter(None, (self.models, self.normalization.t_cohort)):
            if enrolled.header.key != models_key:
                raise UserError(
                    f"{enrolled.path} does not suit {self.system} with {self.tests.path}: it was "
                    f"enrolled by another system or from other data (found {enrolled.header.key}, "
                    f"expected {models_key}); enrol again"
                )
        return system, models_key

    def _scorer(self, system: System, models: ModelArchive) -> Scorer:
        norm = self.normalization
        row_bytes = models.entry_bytes[0] + system.prepare_models(models.read(slice(1))).nbytes
        count = len(models) + len(norm.t_cohort or ())
        require_memory(count * row_bytes, f"scoring {count} models", "split the trials by model")
        scorer = Scorer(system, models.read(), norm.method, norm.top_n)
        if norm.t_cohort and needs_t_cohort(norm.method):
            scorer.set_t_cohort(norm.t_cohort.ids, norm.t_cohort.read())
        if (cohort := norm.z_cohort) and needs_z_cohort(norm.method):
            cohort.header.require_kind(self.tests.KIND)
            require_key(cohort.header, self.tests.header)
            scorer.set_z_cohort((cohort.ids[s], cohort.read(s)) for s in cohort.batch_slices())
        return scorer


def _present(archive: Any, ids: list[str]) -> tuple[Array, Any]:
    """The selection of `ids` that `archive` holds, and each id's row in it; -1 if skipped."""
    positions = positions_in(archive.ids, ids)
    kept = np.sort(positions[positions >= 0])
    rows = np.where(positions >= 0, np.searchsorted(kept, positions), -1)
    return rows.astype(np.int32), archive.take(kept)
