import numpy as np
from numpy.testing import assert_array_equal

from spkv.io.archive import VectorArchive
from tests.support import save_archive


def test_vectors_join_by_id_and_the_order_of_extractors_counts(spkv, tmp_path):
    save_archive(tmp_path / "a.h5", "vectors", "xyz", np.array([[1], [2], [3]]), "a")
    save_archive(tmp_path / "b.h5", "vectors", "zx", np.array([[30, 31], [10, 11]]), "b", ["y"])
    spkv("join-vectors", "a.h5", "b.h5", "ab.h5")
    spkv("join-vectors", "b.h5", "a.h5", "ba.h5")
    joined = VectorArchive(tmp_path / "ab.h5")
    assert (joined.ids, list(joined.skipped)) == (["x", "z"], ["y"])
    assert_array_equal(joined.read(), [[1, 10, 11], [3, 30, 31]])
    assert joined.header.key != VectorArchive(tmp_path / "ba.h5").header.key


def test_a_missing_recording_and_a_forgotten_output_are_refused(spkv, tmp_path):
    save_archive(tmp_path / "a.h5", "vectors", "xy", np.ones((2, 1)))
    before = save_archive(tmp_path / "b.h5", "vectors", "x", np.ones((1, 1))).read_bytes()
    assert "'y'" in spkv.fails("join-vectors", "b.h5", "a.h5", "out.h5")
    assert "b.h5" in spkv.fails("join-vectors", "a.h5", "b.h5")
    assert (tmp_path / "b.h5").read_bytes() == before


def test_shards_merge_to_the_whole_even_if_one_is_empty(spkv, tmp_path):
    save_archive(tmp_path / "a.h5", "vectors", "xyz", np.array([[1], [2], [3]]), "a")
    save_archive(tmp_path / "b.h5", "vectors", "zx", np.array([[30], [10]]), "b", ["y"])
    for index in 1, 2, 3:
        spkv("join-vectors", f"--shard={index}/3", "a.h5", "b.h5", f"{index}.h5")
    spkv("merge", "1.h5", "2.h5", "3.h5", "ab.h5")
    joined = VectorArchive(tmp_path / "ab.h5")
    assert (joined.ids, list(joined.skipped)) == (["x", "z"], ["y"])
    assert_array_equal(joined.read(), [[1, 10], [3, 30]])
