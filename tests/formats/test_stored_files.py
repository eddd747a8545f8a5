import tarfile
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from spkv.io.archive import open_archive
from spkv.io.header import FORMAT_VERSION
from spkv.io.scores import read_scores
from tests.formats.make_sample import ARCHIVE_OF, scoring


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_version_give_the_results_that_they_gave(spkv, tmp_path, version):
    with tarfile.open(Path(__file__).with_name(f"version-{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")

    def same(read, new, old):
        assert_allclose(read(tmp_path / new), read(tmp_path / old), atol=1e-3)

    for system in ARCHIVE_OF:
        spkv(*scoring(system, "again.h5"))
        same(lambda path: read_scores(path).values, "again.h5", f"{system}-scores.h5")
    spkv("apply-fusion", "fusion.h5", "plda-scores.h5", "again.txt")
    same(lambda path: read_scores(path).values, "again.txt", "calibrated.txt")
    spkv("apply-gft", "gft.h5", "raw.h5", "features.h5")
    same(lambda path: open_archive(path).read(), "features.h5", "transformed.h5")
    spkv("extract-vectors", "extractor.h5", "stats.h5", "extracted.h5")
    same(lambda path: open_archive(path).read(), "extracted.h5", "vectors.h5")
    assert list(open_archive(tmp_path / "extracted.h5").skipped) == ["mute"]
