"""`copy` against kaldi-native-io's own readers and writers."""

import kaldi_native_io as kaldi
import numpy as np
import pytest

from spkv.gmm.model import Gmm
from spkv.io.archive import open_archive
from spkv.io.header import read_header
from spkv.io.models import load_model, save_model
from tests.exchange.samples import FEATURES, VECTORS, assert_holds
from tests.support import LINEAGE, random_gmm, save_archive, write_list


def write_table(specifier, entries, writer=kaldi.FloatMatrixWriter):
    with writer(specifier) as table:
        for name, values in entries.items():
            table.write(name, values)


def read_table(specifier, reader=kaldi.SequentialFloatMatrixReader):
    with reader(specifier) as table:
        return {name: values.copy() for name, values in table}


@pytest.fixture
def ark(tmp_path):
    write_table(f"ark,scp:{tmp_path}/in.ark,{tmp_path}/in.scp", FEATURES)
    return tmp_path / "in.ark"


@pytest.mark.parametrize("options", ["ark", "ark,t"])
@pytest.mark.parametrize("kind", ["features", "vectors"])
def test_export_is_exact_and_comes_back(spkv, tmp_path, options, kind):
    entries, reader = {
        "features": (FEATURES, kaldi.SequentialFloatMatrixReader),
        "vectors": (VECTORS, kaldi.SequentialFloatVectorReader),
    }[kind]
    save_archive(tmp_path / "in.h5", kind, entries, list(entries.values()))
    spkv("copy", "in.h5", f"{options},scp:{tmp_path}/a b.ark,a.scp")
    for specifier in (f"ark:{tmp_path}/a b.ark", f"scp:{tmp_path}/a.scp"):
        np.testing.assert_equal(read_table(specifier, reader), entries)
    spkv("copy", f"ark:{tmp_path}/a b.ark", "back.h5")
    assert_holds(tmp_path / "back.h5", kind, entries)


def test_a_long_table_of_vectors(spkv, tmp_path):
    rows = np.random.default_rng(0).standard_normal((3000, 9), np.float32)
    entries = {f"话{index}": row for index, row in enumerate(rows)}
    write_table(f"ark:{tmp_path}/v.ark", entries, kaldi.FloatVectorWriter)
    spkv("copy", "ark:v.ark", "out.h5")
    assert_holds(tmp_path / "out.h5", "vectors", entries)
    (tmp_path / "cut.ark").write_bytes((tmp_path / "v.ark").read_bytes()[:-1])
    assert "entry '话2999': it is cut short" in spkv.fails("copy", "ark:cut.ark", "out.h5")


def test_double_precision_and_ranges_in_a_script(spkv, tmp_path):
    matrix = FEATURES["007"]
    write_table(f"ark:{tmp_path}/d.ark", {"x": matrix.astype(float)}, kaldi.DoubleMatrixWriter)
    rows = [("a", "d.ark:2[2:5,1:3]"), ("b", "d.ark:2[:,0:2]"), ("c", "d.ark:2[28:31,2:4]")]
    write_list(tmp_path / "d.scp", rows)
    spkv("copy", "scp:d.scp", "out.h5")
    expected = {"a": matrix[2:6, 1:4], "b": matrix[:, :3], "c": matrix[28:, 2:]}
    assert_holds(tmp_path / "out.h5", "features", expected)


def test_every_kind_of_compression_is_read(spkv, tmp_path):
    with kaldi.CompressedMatrixWriter(f"ark:{tmp_path}/c.ark") as table:
        for name in ("kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"):
            table.write(name, FEATURES["007"], getattr(kaldi.CompressionMethod, name))
    spkv("copy", "ark:c.ark", "out.h5")
    assert_holds(tmp_path / "out.h5", "features", read_table(f"ark:{tmp_path}/c.ark"))


def test_compressed_output(spkv, tmp_path, ark):
    spkv("copy", "--compress", "ark:in.ark", "ark:c.ark")
    assert (tmp_path / "c.ark").stat().st_size < ark.stat().st_size / 2
    for name, values in read_table(f"ark:{tmp_path}/c.ark").items():
        np.testing.assert_allclose(values, FEATURES[name], atol=0.05)


def test_standard_streams(spkv, tmp_path, ark):
    result = spkv("copy", "ark:-", "ark:-", input=ark.read_bytes(), text=False)
    assert result.stdout == ark.read_bytes()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-10], "cut short"),
        (lambda data: data + b"next", "entry 'next'"),
        (lambda data: data[:10] + b"\xff\xff\xff\x7f" + data[14:], "past the limit"),
        (lambda data: data + data, "twice"),
        (lambda data: b"", "0 entries"),
        (lambda data: b"a [\n 1 2\n 3 ]\n", "rows differ"),
        (lambda data: b"a [ 1 2 ]\nb [ 1 2 3 ]\n", "3 dimensions"),
        (lambda data: b"a in.ark:4\n", "whole Kaldi archive"),
    ],
)
def test_damaged_archives_are_refused(spkv, tmp_path, ark, damage, words):
    ark.write_bytes(damage(ark.read_bytes()))
    assert words in spkv.fails("copy", "ark:in.ark", "out.h5")
    assert not list(tmp_path.glob("*out*"))


def test_empty_and_nan_entries_fail_or_are_recorded(spkv, tmp_path):
    (tmp_path / "v.ark").write_text("a [ 1 2 ]\r\nb [ nan 2 ]\r\nc [ ]\r\n")
    assert "'b'" in spkv.fails("copy", "ark:v.ark", "ark:out.ark")
    assert not (tmp_path / "out.ark").exists()
    spkv("copy", "--skip-bad", "ark:v.ark", "out.h5")
    archive = open_archive(tmp_path / "out.h5")
    assert (archive.ids, sorted(archive.skipped)) == (["a"], ["b", "c"])


@pytest.mark.parametrize(
    "arguments",
    [
        ("ark:touch ran; cat in.ark |", "out.h5"),
        ("scp:touch ran; cat in.scp |", "out.h5"),
        ("scp:piped.scp", "out.h5"),
        ("ark:in.ark", "ark:| touch ran; cat > out.ark"),
    ],
)
def test_commands_run_only_when_allowed(spkv, tmp_path, ark, arguments):
    write_list(tmp_path / "piped.scp", [("a", "touch ran; echo '[ 1 2 ]' |")])
    assert "--allow-commands" in spkv.fails("copy", *arguments)
    assert not (tmp_path / "ran").exists()
    spkv("copy", "--allow-commands", *arguments)
    assert (tmp_path / "ran").exists()
    assert next(tmp_path.glob("out.*")).stat().st_size


def test_a_failure_early_in_a_pipeline_is_no_short_table(spkv, tmp_path, ark):
    source = "ark:(cat in.ark; exit 3) | cat |"
    assert "status 3" in spkv.fails("copy", "--allow-commands", source, "out.h5")
    assert not (tmp_path / "out.h5").exists()


def test_inputs_and_archives_are_never_overwritten(spkv, tmp_path, ark):
    save_archive(tmp_path / "own.h5", "vectors", VECTORS, list(VECTORS.values()))
    before = ark.read_bytes()
    assert "refers to" in spkv.fails("copy", "scp:in.scp", "ark,t:in.ark")
    assert "both an input" in spkv.fails("copy", "ark:in.ark", "ark,t:in.ark")
    assert "holds vectors" in spkv.fails("copy", "ark:in.ark", "ark:own.h5")
    assert ark.read_bytes() == before


def test_a_script_s_lineage_follows_its_archive(spkv, tmp_path, ark):
    spkv("copy", "scp:in.scp", "first.h5")
    write_table(f"ark:{ark}", {name: 2 * values for name, values in FEATURES.items()})
    spkv("copy", "scp:in.scp", "second.h5")
    first, second = (read_header(tmp_path / name) for name in ("first.h5", "second.h5"))
    assert first.key == second.key
    assert first.lineage.fingerprint != second.lineage.fingerprint


@pytest.mark.parametrize("form", ["gmm:ubm.mdl", "gmm,t:ubm.mdl", "ubm.npz"])
def test_gmm_round_trip(spkv, tmp_path, form):
    gmm = random_gmm(np.random.default_rng(0), 4, 5)
    save_model(tmp_path / "ubm.h5", gmm, "mfcc-1", LINEAGE)
    save_archive(tmp_path / "feats.h5", "features", FEATURES, list(FEATURES.values()), "mfcc-1")
    spkv("copy", "ubm.h5", form)
    spkv("copy", "--like", "feats.h5", form.split(":")[-1], "back.h5")
    back, header = load_model(tmp_path / "back.h5", Gmm)
    assert header.key == "mfcc-1"
    for name in ("weights", "means", "variances"):
        np.testing.assert_allclose(getattr(back, name), getattr(gmm, name), rtol=1e-6)
