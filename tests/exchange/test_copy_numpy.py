import numpy as np
import pytest

from spkv.io.archive import open_archive
from spkv.io.header import read_header
from tests.exchange.samples import FEATURES, VECTORS, assert_holds
from tests.support import save_archive, write_list

MATRIX = np.array(list(VECTORS.values()))


def test_features_are_an_array_for_each_id(spkv, tmp_path):
    save_archive(tmp_path / "in.h5", "features", FEATURES, list(FEATURES.values()))
    spkv("copy", "in.h5", "out.npz")
    np.testing.assert_equal(dict(np.load(tmp_path / "out.npz")), FEATURES)
    spkv("copy", "out.npz", "back.h5")
    assert_holds(tmp_path / "back.h5", "features", FEATURES)


@pytest.mark.parametrize(("name", "options"), [("v.npz", []), ("v.npy", ["--ids", "v.npy.ids"])])
def test_vectors_are_one_matrix(spkv, tmp_path, name, options):
    save_archive(tmp_path / "in.h5", "vectors", VECTORS, MATRIX)
    spkv("copy", "in.h5", name)
    loaded = np.load(tmp_path / name)
    np.testing.assert_equal(loaded if options else loaded["data"], MATRIX)
    spkv("copy", *options, name, "back.h5")
    assert_holds(tmp_path / "back.h5", "vectors", VECTORS)


@pytest.mark.parametrize("source", ["folder", "scp:list"])
def test_embeddings_as_extractors_save_them(spkv, tmp_path, source):
    (tmp_path / "folder/ann").mkdir(parents=True)
    expected = {"ann/1.wav": MATRIX[0], "ann/2.wav": MATRIX[1], "b": MATRIX[2]}
    for (name, vector), shape in zip(expected.items(), [(7,), (1, 7), (1, 1, 7)], strict=True):
        np.save(tmp_path / f"folder/{name}.npy", vector.reshape(shape).astype(float))
    write_list(tmp_path / "list", [(name, f"folder/{name}.npy") for name in expected])
    spkv("copy", source, "out.h5")
    assert_holds(tmp_path / "out.h5", "vectors", expected)
    assert read_header(tmp_path / "out.h5").key == "imported-7"


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"a": np.array([{}], object)}, "pickled"),
        ({"ids": np.array(["a"]), "data": MATRIX}, "one row for each"),
        ({"a b": MATRIX[0]}, "blank"),
        ({"a": np.array(["x"])}, "matrix of numbers"),
    ],
)
def test_unusable_arrays_are_refused(spkv, tmp_path, arrays, words):
    np.savez(tmp_path / "in.npz", **arrays)
    assert words in spkv.fails("copy", "in.npz", "out.h5")


def test_a_copy_of_a_merged_archive_stands_alone(spkv, tmp_path):
    ids = list(VECTORS)
    parts = [
        save_archive(tmp_path / "1.h5", "vectors", ids[:3], MATRIX[:3], "k", ["lost", "other"]),
        save_archive(tmp_path / "2.h5", "vectors", ids[3:], MATRIX[3:], "k"),
    ]
    spkv("merge", *parts, "all.h5")
    assert "refers to" in spkv.fails("copy", "all.h5", "1.h5")
    write_list(tmp_path / "some", zip([*ids[1:], "lost"]))
    spkv("copy", "--utts", "some", "all.h5", "flat.h5")
    for part in parts:
        part.unlink()
    assert_holds(tmp_path / "flat.h5", "vectors", {name: VECTORS[name] for name in ids[1:]})
    flat = open_archive(tmp_path / "flat.h5")
    assert (flat.header.key, list(flat.skipped)) == ("k", ["lost"])


def test_a_list_that_matches_nothing(spkv, tmp_path):
    np.savez(tmp_path / "in.npz", **VECTORS)
    write_list(tmp_path / "some", [["other"]])
    message = spkv.fails("copy", "--utts", "some", "in.npz", "out.h5")
    assert "'other'" in message
    assert "'007'" in message
