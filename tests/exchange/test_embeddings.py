"""The manual's commands for another extractor's embeddings, on planted speakers."""

import json

import numpy as np

from tests.exchange.manual import code_of, run_in
from tests.support import write_list


def test_embeddings_go_through_every_back_end(spkv, tmp_path):
    rng = np.random.default_rng(0)
    nuisance = 4 * rng.standard_normal((3, 24))  # which only a trained back end can remove
    speakers = rng.standard_normal((80, 24))

    def embeddings(chosen, sittings):
        return {
            f"{s}/{k}": speakers[s] + rng.normal(0, 0.4, 24) + rng.standard_normal(3) @ nuisance
            for s in chosen
            for k in sittings
        }

    train = embeddings(range(60), range(6))
    enroll, test = embeddings(range(60, 80), [0]), embeddings(range(60, 80), [1, 2])
    for name, part in {"train": train, "enroll": enroll, "test": test}.items():
        np.savez(tmp_path / f"{name}.npz", **part)
    write_list(tmp_path / "utt2spk", [(name, name[:-2]) for name in train])
    trials = [(m, t, "target" if m[:-2] == t[:-2] else "nontarget") for m in enroll for t in test]
    write_list(tmp_path / "trials", trials)

    assert "EER" in run_in(tmp_path, "bash", "-ec", code_of("kaldi.md", "sh"))
    for system in ("plda", "fishervoice", "fused"):
        assert json.loads(spkv("eval-eer", "--json", f"{system}.txt", "trials").stdout)["eer"] < 0.1

    spkv("copy", "--name", "xvector", "test.npz", "other.h5")
    message = spkv.fails("score", "plda.h5", "plda-models.h5", "other.h5", "trials", "-")
    assert "other.h5 does not suit plda.h5" in message
