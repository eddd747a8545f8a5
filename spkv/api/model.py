"""A trained model, and the two things that are done with one: apply it, and score with it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spkv.api.recordings import Recordings
from spkv.api.workers import working
from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.parallel import parallel_map
from spkv.channel.model import ChannelGmms, Gft
from spkv.gmm.model import Gmm
from spkv.io.archive import split_by_size
from spkv.io.fusion import Fusion
from spkv.io.header import Header, read_header
from spkv.io.keys import require_key
from spkv.io.models import kind_of, load_model
from spkv.io.subspaces import load_extractor
from spkv.io.systems import COSINE, SystemOptions, load_system
from spkv.io.ubm import load_ubm, mapped_key, transformed_key
from spkv.scoring.system import System
from spkv.subspace.fishervoice import Fishervoice
from spkv.subspace.ivector import IvectorExtractor
from spkv.subspace.jfa import Jfa
from spkv.subspace.plda import Plda
from spkv.subspace.svm import SvmBackground

_TYPES = (Gmm, ChannelGmms, Gft, Jfa, IvectorExtractor, Fishervoice, SvmBackground, Plda, Fusion)
_TYPE_OF_KIND: dict[str, type] = {kind_of(model_type): model_type for model_type in _TYPES}

# What a model does to a batch, and the kind and key of the result.
Step = tuple[Callable[[Any], Any], str, str]


class Model:
    """A model file. It is read and prepared on first use, and then kept."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.header = read_header(Path(path))
        self.header.require_kind(*_TYPE_OF_KIND)
        self._steps: dict[tuple[str, str], Step] = {}
        self._systems: dict[tuple[str, str, SystemOptions], tuple[System, str]] = {}

    @property
    def kind(self) -> str:
        return self.header.kind

    @cached_property
    def parameters(self) -> Any:
        """A frozen dataclass of arrays, named as the file's datasets are."""
        return load_model(self._path, _TYPE_OF_KIND[self.kind])[0]

    def __repr__(self) -> str:
        return f"<{self.kind} from {self.header.path}>"

    def apply(self, recordings: Recordings) -> Recordings:
        """What apply-feature-map, apply-gft, compute-stats or extract-vectors would give."""
        space = (recordings.kind, recordings.key)
        with working():
            if space not in self._steps:
                self._steps[space] = self._step(recordings.header)
            work, kind, key = self._steps[space]
            results = parallel_map(lambda rows: work(recordings.read(rows)), recordings.batches())
            return Recordings.of_batches(kind, key, recordings.ids, list(results))

    def calibrate(self, *scores: ArrayLike) -> Array:
        """Natural-log likelihood ratios from each system's scores, in the order of training."""
        self.header.require_kind(Fusion.KIND)
        if len(scores) != len(files := self.parameters.files):
            raise UserError(f"{self._path} takes the scores of {len(files)} systems: {files}")
        stacked = np.array(scores, float)
        flat = stacked.reshape(len(scores), -1)
        return self.parameters.calibration.log_likelihood_ratios(flat).reshape(stacked.shape[1:])

    @property
    def _path(self) -> Path:
        if read_header(self.header.path).digest != self.header.digest:
            raise UserError(f"{self.header.path} has been replaced since; load it again")
        return self.header.path

    def _system(self, data: Header, options: SystemOptions) -> tuple[System, str]:
        if (space := (data.kind, data.key, options)) not in self._systems:
            self._systems[space] = load_system(self._path, data, options)
        return self._systems[space]

    def _step(self, data: Header) -> Step:
        if self.kind not in (Gmm.KIND, Gft.KIND, ChannelGmms.KIND):
            extract, key = load_extractor(self._path, data)
            return extract, "vectors", key
        from spkv.channel.compensation import FeatureMapper, Transformer  # these load the compiler
        from spkv.gmm.kernel import Kernel

        data.require_kind("features")
        if self.kind == ChannelGmms.KIND:
            require_key(data, self.header)
            compensate = FeatureMapper(self.parameters).compensate
            key = mapped_key(data.key, self.parameters.root)
        elif self.kind == Gft.KIND and data.key == self.header.key:
            compensate, key = Transformer(self.parameters).compensate, transformed_key(self.header)
        else:
            ubm = load_ubm(self._path)
            ubm.require_features(data)
            return Kernel(ubm.gmm).statistics, "statistics", ubm.stats_key(data.key)
        return lambda batch: compensate(batch)[1], "features", key


def score(
    system: Model | str | PathLike[str],
    enroll: Recordings,
    test: Recordings,
    models: Mapping[str, Sequence[str]] | None = None,
    **options: Any,
) -> Array:
    """(models, tests) raw scores, as `spkv enroll` and `spkv score` give them.

    `system` is a model, its file, or "cosine". Each of `enroll` is a model, unless `models` maps
    names to groups of its ids. `options` are `relevance`, `top_c` and `beam`.
    """
    settings = SystemOptions(**options)
    groups = [enroll.positions(ids) for ids in models.values()] if models else None
    groups = groups or list(np.arange(len(enroll))[:, None])
    with working():
        if system != COSINE and not isinstance(system, Model):
            system = Model(system)
        (enroller, models_key), (scorer, wanted_key) = (
            system._system(data.header, settings)
            if isinstance(system, Model)
            else load_system(COSINE, data.header, settings)
            for data in (enroll, test)
        )
        if models_key != wanted_key:
            require_key(test.header, enroll.header)

        def enroll_run(run: slice) -> Array:
            needed = np.unique(np.concatenate(groups[run]))
            within = [np.searchsorted(needed, group) for group in groups[run]]
            return enroller.enroll(enroll.read(needed), within).astype(np.float32)

        def score_batch(positions: Array) -> Array:
            return scorer.score_all(prepared, scorer.prepare_tests(test.read(positions)))

        sizes = np.array([enroll.sizes[group].sum() for group in groups])
        rows = parallel_map(enroll_run, split_by_size(sizes, enroll.batch_bytes))
        prepared = scorer.prepare_models(np.concatenate(list(rows)))
        return np.hstack(list(parallel_map(score_batch, test.batches())))
