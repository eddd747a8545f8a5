import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spkv.cli.stages import enroll
from spkv.gmm.defaults import BEAM
from spkv.io.archive import open_archive
from spkv.scoring.frames import GmmUbmSystem
from spkv.scoring.jfa import LinearJfaSystem
from spkv.scoring.jfa_frames import FrameJfaSystem
from tests.subspace.planted import draw_sessions, random_jfa
from tests.support import sample_frames, save_archive

COUNT = 1000
SYSTEMS = {
    "ubm": ("features", lambda jfa: GmmUbmSystem(jfa.ubm, 5, BEAM, 16)),
    "jfa-frames": ("features", lambda jfa: FrameJfaSystem(jfa, 5)),
    "jfa": ("statistics", LinearJfaSystem),
}


def draw_archive(folder, kind):
    rng = np.random.default_rng(0)
    jfa = random_jfa(rng, 32, 40, residual=True)
    if kind == "features":
        batch = np.split(sample_frames(rng, jfa.ubm, 100 * COUNT), COUNT)
    else:
        batch, _ = draw_sessions(rng, jfa, [COUNT])
    ids = [f"r{n}" for n in range(COUNT)]
    return jfa, open_archive(save_archive(folder / "data.h5", kind, ids, batch))


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_model_with_much_data_is_the_same_and_never_holds_half_of_it(name, tmp_path, monkeypatch):
    kind, make_system = SYSTEMS[name]
    jfa, archive = draw_archive(tmp_path, kind)
    system, size = make_system(jfa), archive.entry_bytes.sum()
    positions_of = {"a": np.array([3]), "b": np.arange(COUNT)[::-1], "c": np.array([5, 3])}
    expected = system.enroll(archive.read(), list(positions_of.values()))
    monkeypatch.setattr(enroll, "LARGEST_READ", size // 10)
    tracemalloc.start()
    models, rows = zip(*enroll._enroll(system, archive, positions_of), strict=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert models == (["a"], ["b"], ["c"])
    assert_allclose(np.vstack(rows), expected, atol=2e-3)
    assert peak < size / 2


def test_factors_come_from_an_unread_archive_as_from_its_statistics(tmp_path):
    jfa, archive = draw_archive(tmp_path, "statistics")
    assert_allclose(jfa.factors(archive), jfa.factors(archive.read()), atol=1e-5)
