"""Archives that are wrong, damaged or incomplete, through real processes."""

import fcntl
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

from spkv.base.shard import Shard
from spkv.io.archive import open_archive
from spkv.io.archive_writer import merge_archives, write_archive
from spkv.io.header import LONGEST_FIELD
from spkv.io.lists import LONGEST_LINE
from tests.io.strategies import ODD_IDS
from tests.support import LINEAGE, save_archive, write_list

VECTORS = np.random.default_rng(0).standard_normal((len(ODD_IDS), 4), np.float32)


@pytest.fixture
def archive(tmp_path):
    return save_archive(tmp_path / "in.h5", "vectors", ODD_IDS, VECTORS)


@pytest.fixture
def refusal(spkv, tmp_path):
    def run(*arguments):
        message = spkv.fails(*arguments, "out.h5")
        assert not list(tmp_path.glob("*out.h5*"))
        return message

    return run


@pytest.fixture
def shards(tmp_path):
    for run in ("a", "b"):
        for index in (1, 2, 3):
            lineage = replace(LINEAGE, options={"run": run}, shard=Shard(index, 3))
            with write_archive(tmp_path / f"{run}{index}.h5", "vectors", "key", lineage) as writer:
                writer.add([f"{run}{index}"], VECTORS[index : index + 1])


def test_odd_ids_and_untidy_lists_reach_the_scores(spkv, tmp_path, archive):
    def untidy(name, rows):
        text = "\r\n\r\n".join(" \t".join(row) + " " for row in rows)
        (tmp_path / name).write_bytes(text.encode("utf-8-sig"))

    pairs = list(zip(ODD_IDS, reversed(ODD_IDS), strict=True))
    untidy("my models", [(name, name) for name in reversed(ODD_IDS)])
    untidy("my trials", pairs)
    spkv("enroll", "--spk2utt", "my models", "cosine", archive, "models.h5")
    lines = spkv("score", "cosine", "models.h5", archive, "my trials", "-").stdout.splitlines()
    assert [tuple(line.split()[:2]) for line in lines] == pairs
    unit = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    scores = [float(line.split()[2]) for line in lines]
    np.testing.assert_allclose(scores, np.vecdot(unit, unit[::-1]), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["0 entries"]),
        ("x\ny\n", ["none of the 2", "'x'", "'a/b'"]),
        ("x" * (LONGEST_LINE + 1), ["line 1", f"{LONGEST_LINE:,}"]),
    ],
    ids=["empty", "no match", "long line"],
)
def test_useless_lists(refusal, tmp_path, archive, content, words):
    (tmp_path / "utts").write_text(content)
    message = refusal("enroll", "--utts", "utts", "cosine", archive)
    assert all(word in message for word in words), message


def test_an_id_twice(refusal, tmp_path, archive):
    write_list(tmp_path / "spk2utt", [("m", "7"), ("m", "007")])
    assert "line 2: 'm' is already on line 1" in refusal(
        "enroll", "--spk2utt", "spk2utt", "cosine", archive
    )
    shutil.copy(archive, tmp_path / "again.h5")
    assert f"{len(ODD_IDS)} ids occur more than once" in refusal("merge", archive, "again.h5")


def test_wrong_kind(refusal, archive):
    assert "in.h5 holds vectors, but features" in refusal("train-ubm", "in.h5")


def test_swapped_arguments_destroy_nothing(spkv, tmp_path, archive):
    spkv("enroll", "cosine", archive, "models.h5")
    before = archive.read_bytes()
    assert "holds vectors" in spkv.fails("copy", "models.h5", archive)
    assert archive.read_bytes() == before


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("format_version", 2, "upgrade spkv"),
        ("options", "{", "no valid spkv header"),
        ("key", "x" * (LONGEST_FIELD + 1), "past the limit"),
    ],
    ids=["newer", "damaged", "too long"],
)
def test_bad_headers(refusal, archive, field, value, words):
    with h5py.File(archive, "r+") as file:
        file.attrs[field] = value
    message = refusal("enroll", "cosine", "in.h5")
    assert message.startswith("in.h5")
    assert words in message


@pytest.mark.parametrize("kept", [9, 2000, -1])
def test_cut_short(refusal, archive, kept):
    archive.write_bytes(archive.read_bytes()[:kept])
    assert "in.h5 is cut short" in refusal("enroll", "cosine", "in.h5")


def test_nan_names_the_recording(refusal, archive):
    with h5py.File(archive, "r+") as file:
        file["data"][4, 1] = np.nan
    assert f"in.h5: '{ODD_IDS[4]}' holds NaN" in refusal("enroll", "cosine", "in.h5")


@pytest.mark.parametrize(
    ("names", "words"),
    [("a1 a3", "missing: '2/3'"), ("a1 a2 a2 a3", "repeated"), ("a1 b2 a3", "different runs")],
)
def test_bad_sets_of_shards(refusal, shards, names, words):
    assert words in refusal("merge", *(f"{name}.h5" for name in names.split()))


def test_a_part_that_changes_or_goes_after_the_merge(spkv, refusal, tmp_path, shards):
    spkv("merge", "a3.h5", "a1.h5", "a2.h5", "all.h5")
    assert open_archive(tmp_path / "all.h5").ids == ["a1", "a2", "a3"]
    shutil.copy(tmp_path / "b2.h5", tmp_path / "a2.h5")
    assert "a2.h5, which has changed" in refusal("enroll", "cosine", "all.h5")
    (tmp_path / "a2.h5").unlink()
    assert "a2.h5, which is missing" in refusal("enroll", "cosine", "all.h5")


def test_readers_take_no_locks(spkv, tmp_path, shards):
    """A lock that is held makes HDF5 fail as it does where NFS has none to give."""
    spkv("merge", "a1.h5", "a2.h5", "a3.h5", "all.h5")
    with (tmp_path / "all.h5").open("r+b") as whole, (tmp_path / "a2.h5").open("r+b") as part:
        for file in (whole, part):
            fcntl.flock(file, fcntl.LOCK_EX)
        spkv("copy", "all.h5", "out.h5")
    np.testing.assert_equal(open_archive(tmp_path / "out.h5").read(), VECTORS[1:4])


def test_a_merge_of_merges_misses_no_part(spkv, refusal, tmp_path, archive):
    save_archive(tmp_path / "part.h5", "vectors", ["x"], VECTORS[:1])
    spkv("merge", "part.h5", "corpus/all.h5")
    spkv("merge", archive, "corpus/all.h5", "both.h5")
    np.testing.assert_equal(open_archive(tmp_path / "both.h5").read()[-1], VECTORS[0])
    (tmp_path / "part.h5").unlink()
    assert "part.h5, which is missing" in refusal("enroll", "cosine", "both.h5")


def test_a_link_to_a_merge_reads_its_own_parts(spkv, tmp_path, archive):
    save_archive(tmp_path / "other/in.h5", "vectors", ODD_IDS, -VECTORS)
    spkv("merge", "other/in.h5", "other/all.h5")
    (tmp_path / "link.h5").symlink_to("other/all.h5")
    spkv("copy", "link.h5", "out.h5")
    np.testing.assert_equal(open_archive(tmp_path / "out.h5").read(), -VECTORS)


def test_a_mended_recording_is_no_longer_skipped(spkv, refusal, tmp_path):
    save_archive(tmp_path / "most.h5", "vectors", "a", VECTORS[:1], skipped="bc")
    save_archive(tmp_path / "mended.h5", "vectors", "b", VECTORS[1:2])
    spkv("merge", "most.h5", "mended.h5", "all.h5")
    assert list(open_archive(tmp_path / "all.h5").skipped) == ["c"]
    write_list(tmp_path / "utts", ["c"])
    assert "1 were skipped" in refusal("enroll", "--utts=utts", "cosine", "all.h5")


def test_merge_does_not_take_a_sharded_steps_output_for_its_own(spkv, tmp_path, archive):
    part = save_archive(tmp_path / "part.h5", "vectors", ["x"], VECTORS[:1])
    merge_archives([open_archive(part)], tmp_path / "second.h5", LINEAGE)
    assert "name the output last" in spkv.fails("merge", archive, "second.h5")
