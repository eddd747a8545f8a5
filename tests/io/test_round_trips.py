"""Archives and models come back exactly, however they are batched, selected or sharded."""

from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.base.shard import Shard
from spkv.gmm.model import Gmm, Statistics
from spkv.io.archive import open_archive
from spkv.io.archive_writer import merge_archives, write_archive
from spkv.io.models import load_model, model_digest, save_model
from tests.io.strategies import IDS
from tests.support import LINEAGE, random_gmm, save_archive

KINDS = st.sampled_from(["features", "statistics", "vectors"])
ID_LISTS = st.lists(IDS, min_size=1, max_size=8, unique=True)
RNGS = st.integers(0, 1000).map(np.random.default_rng)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round 100% trips")


def random_batch(kind, count, rng):
    def values(*shape):
        return (rng.standard_normal(shape) * 10.0 ** rng.integers(-30, 30)).astype(np.float32)

    if kind == "features":
        return [values(rng.integers(1, 9), 3) for _ in range(count)]
    return (
        values(count, 3) if kind == "vectors" else Statistics(values(count, 2), values(count, 2, 3))
    )


def pick(batch, positions):
    if isinstance(batch, Statistics):
        return Statistics(batch.zeroth[positions], batch.first[positions])
    return [batch[position] for position in positions]


def assert_same(found, expected):
    plain = asdict if isinstance(found, Statistics) else list
    np.testing.assert_equal(plain(found), plain(expected))


@given(KINDS, ID_LISTS, RNGS)
def test_any_selection_of_an_archive(folder, kind, ids, rng):
    batch = random_batch(kind, len(ids), rng)
    archive = open_archive(save_archive(folder / f"{kind}.h5", kind, ids, batch))
    positions = rng.permutation(len(ids))[: rng.integers(1, len(ids) + 1)]
    assert archive.take(positions).ids == [ids[position] for position in positions]
    assert_same(archive.read(positions), pick(batch, positions))
    assert_same(archive.take(positions).read(), pick(batch, positions))


@given(KINDS, ID_LISTS, RNGS)
def test_the_digest_follows_the_content_and_not_the_batches(folder, kind, ids, rng):
    batch, path = random_batch(kind, len(ids), rng), folder / f"{kind}.h5"
    whole = open_archive(save_archive(path, kind, ids, batch)).header.digest
    with write_archive(path, kind, "test", LINEAGE) as writer:
        for position, name in enumerate(ids):
            writer.add([name], pick(batch, [position]))
    assert open_archive(path).header.digest == whole
    other = random_batch(kind, len(ids), rng)
    assert open_archive(save_archive(path, kind, ids, other)).header.digest != whole


@given(KINDS, ID_LISTS, st.integers(2, 4), RNGS)
def test_shards_merge_into_the_whole(folder, kind, ids, count, rng):
    batch, parts = random_batch(kind, len(ids), rng), []
    for index in rng.permutation(count):
        shard, path = Shard(index + 1, count), folder / f"{kind} %b.{index}.h5"
        positions = np.arange(len(ids))[shard.of(len(ids))]
        with write_archive(path, kind, "test", replace(LINEAGE, shard=shard)) as writer:
            writer.add([ids[position] for position in positions], pick(batch, positions))
        parts.append(open_archive(path))
    merge_archives(parts, folder / f"merged/{kind}.h5", LINEAGE)
    merged = open_archive(folder / f"merged/{kind}.h5")
    assert merged.ids == ids
    assert_same(merged.read(), batch)


def test_h5py_alone_reads_an_archive(tmp_path):
    frames = [np.ones((2, 3)), np.zeros((1, 3))]
    with h5py.File(save_archive(tmp_path / "a.h5", "features", ["a/b", "."], frames)) as file:
        assert (file.attrs["kind"], file.attrs["format_version"]) == ("features", 1)
        assert file["ids"].asstr()[()].tolist() == ["a/b", "."]
        assert file["offsets"][()].tolist() == [0, 2, 3]
        np.testing.assert_equal(file["data"][()], np.concatenate(frames))


@dataclass(frozen=True)
class Nested:
    KIND: ClassVar[str] = "nested"

    root: Gmm
    members: tuple[Gmm, ...]
    names: tuple[str, ...]
    extra: Array | None
    count: int
    word: str


@given(RNGS, st.integers(0, 12), st.lists(IDS, max_size=3), st.booleans(), IDS)
def test_a_model_of_models(folder, rng, count, names, has_extra, word):
    gmms = [random_gmm(rng, 2, 3) for _ in range(count + 1)]
    extra = rng.standard_normal((2, 0, 3)[: rng.integers(1, 4)]) if has_extra else None
    model = Nested(gmms[0], tuple(gmms[1:]), tuple(names), extra, count, word)
    save_model(folder / "model.h5", model, "key", LINEAGE)
    back, header = load_model(folder / "model.h5", Nested)
    np.testing.assert_equal(asdict(back), asdict(model))
    assert header.digest == model_digest(back)


def test_nan_is_never_written(tmp_path):
    with pytest.raises(UserError, match="'b' gives NaN"):
        save_archive(tmp_path / "a.h5", "vectors", "ab", [[1.0], [np.nan]])
    with pytest.raises(UserError, match="non-finite /means"):
        gmm = Gmm(np.ones(1), np.full((1, 1), np.inf), np.ones((1, 1)))
        save_model(tmp_path / "a.h5", gmm, "key", LINEAGE)
    assert not list(tmp_path.iterdir())
