import os

from tests.support import ROOT


def test_edited_files_are_never_lost(spkv, tmp_path):
    spkv("copy-recipes", "work")
    assert os.access(tmp_path / "work/recipes/demo/run.sh", os.X_OK)
    edited, original = tmp_path / "work/conf/plda.conf", (ROOT / "conf/plda.conf").read_text()
    assert "0 files" in spkv("copy-recipes", "work").stderr
    for text in ("mine", "mine again"):
        edited.write_text(text)
        assert "plda.conf" in spkv.fails("copy-recipes", "work")
        assert edited.read_text() == text
        spkv("copy-recipes", "--force", "work")
    kept = [path.read_text() for path in sorted(edited.parent.glob("plda.conf*"))]
    assert kept == [original, "mine", "mine again"]
