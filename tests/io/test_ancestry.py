from dataclasses import replace

from spkv.io.ancestry import Ancestry
from spkv.io.header import digest_of, read_header
from spkv.io.lineage import Lineage
from tests.support import save_archive


def test_models_and_vectors_of_equal_content_are_told_apart(tmp_path):
    models, vectors = (save_archive(tmp_path / k, k, "a", [[1.0]]) for k in ("models", "vectors"))
    parents = {"models": digest_of(models), "archive": digest_of(vectors)}
    scores = replace(read_header(models), lineage=Lineage("score", parents=parents))
    assert [Ancestry(tmp_path).path(scores, label) for label in parents] == [models, vectors]
